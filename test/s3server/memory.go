package s3server

import (
	"net"
	"net/http"
	"regexp"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/johannesboyne/gofakes3"
	"github.com/johannesboyne/gofakes3/backend/s3mem"
)

// InMemory starts one that needs no other program.
func InMemory() (*Server, error) {
	objects := gofakes3.New(s3mem.New()).Server()
	guarded := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if isSigned(r) {
			objects.ServeHTTP(w, r)
		} else {
			http.Error(w, "<Error><Code>SignatureDoesNotMatch</Code><Message>Check your key.</Message></Error>", http.StatusForbidden)
		}
	})
	return start(func(address string) (func(), error) {
		listener, err := net.Listen("tcp", address)
		if err != nil {
			return nil, err
		}
		server := &http.Server{Handler: guarded}
		go func() { _ = server.Serve(listener) }() // it ends with an error when it is closed
		return func() { _ = server.Close() }, nil
	})
}

var authorization = regexp.MustCompile(`SignedHeaders=(\S+), ?(Signature=\w+)$`)

// isSigned signs a request again with the right secret, since the library takes any.
func isSigned(r *http.Request) bool {
	given := authorization.FindStringSubmatch(r.Header.Get("Authorization"))
	at, err := time.Parse("20060102T150405Z", r.Header.Get("X-Amz-Date"))
	if given == nil || err != nil {
		return false
	}
	again := r.Clone(r.Context())
	again.Header, again.ContentLength = http.Header{}, 0
	for name := range strings.SplitSeq(given[1], ";") {
		if name != "host" {
			again.Header.Set(name, r.Header.Get(name))
		}
	}
	signer := v4.NewSigner(func(o *v4.SignerOptions) { o.DisableURIPathEscaping = true })
	err = signer.SignHTTP(r.Context(), aws.Credentials{AccessKeyID: user, SecretAccessKey: secret}, again, r.Header.Get("X-Amz-Content-Sha256"), "s3", region, at)
	return err == nil && strings.HasSuffix(again.Header.Get("Authorization"), given[2])
}
