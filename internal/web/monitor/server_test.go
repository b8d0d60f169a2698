package monitor

import (
	"net/http"
	"net/http/cookiejar"
	"strings"
	"testing"
)

func TestAPortNeedsItsTokenForAllButMetrics(t *testing.T) {
	server, err := Serve("127.0.0.1:0", NewToken(""), New("prog").Views())
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()
	root, secret, _ := strings.Cut(server.Address, "/?token=")
	jar, _ := cookiejar.New(nil)
	browser := http.Client{Jar: jar}
	for _, step := range []struct {
		path string
		want int
	}{
		{"/metrics", 200}, {"/", 401}, {"/v1/status", 401}, {"/page.js", 401}, {"/metrics/../v1/status", 401}, {"/?token=", 401}, {"/?token=" + secret[1:], 401},
		{"/?token=" + secret, 200}, {"/page.js", 200}, {"/v1/history", 200},
	} {
		answer, err := browser.Get(root + step.path)
		if err != nil {
			t.Fatal(err)
		}
		_ = answer.Body.Close()
		if answer.StatusCode != step.want {
			t.Errorf("%s: got %s", step.path, answer.Status)
		}
	}
}

func TestAUsersTokenIsNeverPrinted(t *testing.T) {
	if url := NewToken("hush").URL("127.0.0.1:80"); url != "http://127.0.0.1:80/" {
		t.Error(url)
	}
	if url := NewToken("").URL("[::]:80"); strings.Contains(url, "::") || !strings.Contains(url, ":80/?token=") {
		t.Error(url)
	}
}
