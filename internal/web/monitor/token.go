package monitor

import (
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"fmt"
	"net"
	"net/http"
	"os"
	"strings"
)

// Token is the secret that clients must send. A server keeps only its hash.
type Token struct {
	Hash string
	// made is the secret itself if the user has given none, and so has to be told it.
	made string
}

func hashOf(secret string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(secret))) }

// NewToken takes the user's secret, or makes one if that is empty.
func NewToken(secret string) Token {
	if secret != "" {
		return Token{Hash: hashOf(secret)}
	}
	made := rand.Text()
	return Token{hashOf(made), made}
}

// IsMade reports whether the user has yet to learn it, from URL.
func (t Token) IsMade() bool { return t.made != "" }

// URL is the address at which a browser opens the page of a server at HOST:PORT.
func (t Token) URL(address string) string {
	host, port, _ := net.SplitHostPort(address)
	if host == "" || net.ParseIP(host).IsUnspecified() {
		host, _ = os.Hostname()
	}
	url := "http://" + net.JoinHostPort(host, port) + "/"
	if t.IsMade() {
		url += "?token=" + t.made
	}
	return url
}

func (t Token) is(secret string) bool {
	return subtle.ConstantTimeCompare([]byte(hashOf(secret)), []byte(t.Hash)) == 1
}

// admits looks for the token in each place that a client may put it. A browser that has it in the
// page's address gets it as a cookie, for the page's own requests.
func (t Token) admits(w http.ResponseWriter, r *http.Request) bool {
	// Browsers share cookies among the ports of a host, so each token has a name of its own.
	name := "sanshift-" + hashOf(t.Hash)[:8]
	if secret := r.URL.Query().Get("token"); t.is(secret) {
		http.SetCookie(w, &http.Cookie{Name: name, Value: secret, Path: "/", HttpOnly: true, SameSite: http.SameSiteStrictMode})
		return true
	}
	if cookie, err := r.Cookie(name); err == nil && t.is(cookie.Value) {
		return true
	}
	secret, isBearer := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer ")
	if !isBearer {
		_, secret, _ = r.BasicAuth()
	}
	return t.is(secret)
}
