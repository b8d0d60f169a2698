package test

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

// browser is a real Chromium with one tab, which hears the DevTools protocol on a pair of pipes.
type browser struct {
	t       *testing.T
	to      *os.File
	from    *bufio.Reader
	session string
	asked   int
}

func openBrowser(t *testing.T) *browser {
	argv := []string{
		"chromium", "--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
		"--disable-component-update", "--disable-sync", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
		"--user-data-dir=" + filepath.Join(shared, "browser-"+t.Name()), "--remote-debugging-pipe",
	}
	if os.Geteuid() == 0 {
		argv = append(argv, "--no-sandbox")
	}
	hears, to, err := os.Pipe()
	check(t, err)
	from, says, err := os.Pipe()
	check(t, err)
	cmd := command{argv: argv}.prepare(context.Background())
	cmd.ExtraFiles = []*os.File{hears, says}
	check(t, cmd.Start())
	check(t, hears.Close())
	check(t, says.Close())
	t.Cleanup(func() {
		check(t, to.Close())
		_ = cmd.Wait() // it ends with its pipe
		check(t, from.Close())
	})
	b := &browser{t: t, to: to, from: bufio.NewReader(from)}
	tab := b.ask("Target.createTarget", map[string]any{"url": "about:blank"})
	b.session = fmt.Sprint(b.ask("Target.attachToTarget", map[string]any{"targetId": tab["targetId"], "flatten": true})["sessionId"])
	return b
}

// ask gives nothing if the browser refuses, as it does between two pages.
func (b *browser) ask(method string, parameters map[string]any) map[string]any {
	b.asked++
	request := map[string]any{"id": b.asked, "method": method, "params": parameters}
	if b.session != "" {
		request["sessionId"] = b.session
	}
	text, err := json.Marshal(request)
	check(b.t, err)
	_, err = b.to.Write(append(text, 0))
	for check(b.t, err); ; {
		var answer struct {
			ID     int
			Result map[string]any
		}
		text, err = b.from.ReadBytes(0)
		check(b.t, err)
		if check(b.t, json.Unmarshal(text[:len(text)-1], &answer)); answer.ID == b.asked {
			return answer.Result
		}
	}
}

// value evaluates JavaScript, in which $ finds an element.
func (b *browser) value(expression string) any {
	answer := b.ask("Runtime.evaluate", map[string]any{"expression": expression, "returnByValue": true, "includeCommandLineAPI": true})
	result, _ := answer["result"].(map[string]any)
	return result["value"]
}

func (b *browser) await(condition string) {
	b.t.Helper()
	defer func() {
		if b.t.Failed() {
			b.t.Log(b.value("document.body.innerText"))
		}
	}()
	eventually(b.t, condition, func() bool { return b.value(condition) == true })
}

func (b *browser) awaitText(texts ...string) {
	b.t.Helper()
	for _, text := range texts {
		b.await(fmt.Sprintf("document.body.innerText.includes(%q)", text))
	}
}

// onEachScreen opens a page as on a phone and as on a desk. Nothing may be off its side, or too small to read.
func (b *browser) onEachScreen(url, picture string, look func()) {
	b.t.Helper()
	for _, width := range []int{390, 1280} {
		b.ask("Emulation.setDeviceMetricsOverride", map[string]any{"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": width < 600})
		b.value("window.left = true")
		b.ask("Page.navigate", map[string]any{"url": url})
		b.await("!window.left && document.readyState === 'complete'")
		look()
		b.await(fmt.Sprintf("document.documentElement.scrollWidth <= %d && visualViewport.scale === 1", width))
		b.await("[...document.querySelectorAll('body *')].every(e => parseFloat(getComputedStyle(e).fontSize) >= 12)")
		if *pictures != "" {
			png, err := base64.StdEncoding.DecodeString(fmt.Sprint(b.ask("Page.captureScreenshot", map[string]any{})["data"]))
			check(b.t, err)
			write(b.t, *pictures, fmt.Sprintf("%s-%d.png", picture, width), string(png))
		}
	}
}
