package kit

import (
	"bufio"
	"context"
	"encoding/base64"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"testing"
)

var pictures = flag.String("pictures", "", "a folder for pictures of the pages")

// Browser is a real Chromium with one tab, which hears the DevTools protocol on a pair of pipes.
type Browser struct {
	t       *testing.T
	to      *os.File
	from    *bufio.Reader
	session string
	asked   int
}

func OpenBrowser(t *testing.T) *Browser {
	argv := []string{
		"chromium", "--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
		"--disable-component-update", "--disable-sync", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
		"--user-data-dir=" + filepath.Join(Shared, "browser-"+t.Name()), "--remote-debugging-pipe",
	}
	if os.Geteuid() == 0 {
		argv = append(argv, "--no-sandbox")
	}
	hears, to, err := os.Pipe()
	Check(t, err)
	from, says, err := os.Pipe()
	Check(t, err)
	cmd := Command{Argv: argv}.Prepare(context.Background())
	cmd.ExtraFiles = []*os.File{hears, says}
	Check(t, cmd.Start())
	Check(t, hears.Close())
	Check(t, says.Close())
	t.Cleanup(func() {
		Check(t, to.Close())
		_ = cmd.Wait() // it ends with its pipe
		Check(t, from.Close())
	})
	b := &Browser{t: t, to: to, from: bufio.NewReader(from)}
	tab := b.Ask("Target.createTarget", map[string]any{"url": "about:blank"})
	b.session = fmt.Sprint(b.Ask("Target.attachToTarget", map[string]any{"targetId": tab["targetId"], "flatten": true})["sessionId"])
	return b
}

// Ask gives nothing if the browser refuses, as it does between two pages.
func (b *Browser) Ask(method string, parameters map[string]any) map[string]any {
	b.asked++
	request := map[string]any{"id": b.asked, "method": method, "params": parameters}
	if b.session != "" {
		request["sessionId"] = b.session
	}
	text, err := json.Marshal(request)
	Check(b.t, err)
	_, err = b.to.Write(append(text, 0))
	for Check(b.t, err); ; {
		var answer struct {
			ID     int
			Result map[string]any
		}
		text, err = b.from.ReadBytes(0)
		Check(b.t, err)
		Check(b.t, json.Unmarshal(text[:len(text)-1], &answer))
		if answer.ID == b.asked {
			return answer.Result
		}
	}
}

// Value evaluates JavaScript, in which $ finds an element.
func (b *Browser) Value(expression string) any {
	answer := b.Ask("Runtime.evaluate", map[string]any{"expression": expression, "returnByValue": true, "includeCommandLineAPI": true})
	result, _ := answer["result"].(map[string]any)
	return result["value"]
}

func (b *Browser) Await(condition string) {
	b.t.Helper()
	defer func() {
		if b.t.Failed() {
			b.t.Log(b.Value("document.body.innerText"))
		}
	}()
	Eventually(b.t, condition, func() bool { return b.Value(condition) == true })
}

func (b *Browser) AwaitText(texts ...string) {
	b.t.Helper()
	for _, text := range texts {
		b.Await(fmt.Sprintf("document.body.innerText.includes(%q)", text))
	}
}

// WantWhole fails unless the page shows the word, and never breaks it across lines.
func (b *Browser) WantWhole(word string) {
	b.t.Helper()
	b.Await(fmt.Sprintf(`(word => {
		const texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT), range = new Range(), lines = [];
		for (let text; text = texts.nextNode();) {
			const at = text.data.indexOf(word);
			if (at >= 0) range.setStart(text, at), range.setEnd(text, at + word.length), lines.push(range.getClientRects().length);
		}
		return Math.max(...lines) === 1;
	})(%q)`, word))
}

// OnEachScreen opens a page as on a phone and as on a desk. Nothing may be off its side, or too small to read.
func (b *Browser) OnEachScreen(url, picture string, look func()) {
	b.t.Helper()
	for _, width := range []int{390, 1280} {
		b.Ask("Emulation.setDeviceMetricsOverride", map[string]any{"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": width < 600})
		b.Value("window.left = true")
		b.Ask("Page.navigate", map[string]any{"url": url})
		b.Await("!window.left && document.readyState === 'complete'")
		look()
		b.Await(fmt.Sprintf("document.documentElement.scrollWidth <= %d && visualViewport.scale === 1", width))
		b.Await("[...document.querySelectorAll('body *')].every(e => parseFloat(getComputedStyle(e).fontSize) >= 12)")
		if *pictures != "" {
			png, err := base64.StdEncoding.DecodeString(fmt.Sprint(b.Ask("Page.captureScreenshot", map[string]any{})["data"]))
			Check(b.t, err)
			Write(b.t, *pictures, fmt.Sprintf("%s-%d.png", picture, width), string(png))
		}
	}
}
