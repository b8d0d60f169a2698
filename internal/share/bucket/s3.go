package bucket

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/feature/ec2/imds"
	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/sanshift/sanshift/internal/text/shell"
)

// patience bounds one transfer, since a connection may fall silent in the middle.
const patience = 10 * time.Minute

type s3 struct {
	remoteClock
	client       minio.Core
	transport    *http.Transport
	credentials  *credentials.Credentials
	name, prefix string
}

func newS3(u *url.URL) (Bucket, error) {
	query := u.Query()
	for key := range query {
		if key != "endpoint" && key != "region" && key != "use_path_style" {
			return nil, fmt.Errorf("the campaign's URL has the parameter %q: leave it out, since only endpoint, region and use_path_style are known", key)
		}
	}
	settings, err := loadAWS(context.Background(), imds.ClientDisabled)
	if err != nil {
		return nil, err
	}
	server, region := cmp.Or(query.Get("endpoint"), settings.endpoint()), cmp.Or(query.Get("region"), settings.env.Region)
	// Amazon tells a bucket's region, which need not be the profile's.
	if server != "" {
		region = cmp.Or(region, settings.profile.Region)
	}
	endpoint, err := url.Parse(cmp.Or(server, "https://s3.amazonaws.com"))
	if err != nil || (endpoint.Scheme != "http" && endpoint.Scheme != "https") || strings.Trim(endpoint.Path, "/") != "" {
		return nil, fmt.Errorf("the endpoint of s3://%s is no server's address: give one such as https://HOST:PORT", u.Host)
	}
	o := &minio.Options{
		Secure: endpoint.Scheme == "https", Region: region,
		MaxRetries: 3, // the next round tries again
	}
	if query.Get("use_path_style") == "true" {
		o.BucketLookup = minio.BucketLookupPath
	}
	source := &awsCredentials{metadata: imds.ClientDisabled}
	if settings.asksForMetadata() {
		source.metadata = imds.ClientEnabled
	}
	o.Creds = credentials.New(source)
	b := &s3{credentials: o.Creds, name: u.Host, prefix: strings.TrimLeft(path.Clean("/"+u.Path)+"/", "/")}
	o.Transport = b
	if b.transport, err = minio.DefaultTransport(o.Secure); err != nil {
		return nil, err
	}
	if authorities := settings.authorities(); authorities != nil && o.Secure {
		b.transport.TLSClientConfig.RootCAs = authorities
	}
	if b.client.Client, err = minio.New(endpoint.Host, o); err != nil {
		return nil, fmt.Errorf("%w: check the endpoint of %s", err, b)
	}
	return b, nil
}

func (b *s3) String() string { return "s3://" + path.Join(b.name, b.prefix) }

// RoundTrip takes the server's time from each answer.
func (b *s3) RoundTrip(request *http.Request) (*http.Response, error) {
	answer, err := b.transport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	if now, err := http.ParseTime(answer.Header.Get("Date")); err == nil && answer.StatusCode == http.StatusOK {
		b.hear(now)
	}
	return answer, nil
}

// mayPass reports whether the same request could get another status later. With 0 there was no answer.
func mayPass(status int) bool {
	isFinal := (status >= 300 && status < 500) || status == http.StatusNotImplemented
	return !isFinal || slices.Contains([]int{http.StatusTemporaryRedirect, http.StatusRequestTimeout, http.StatusConflict, http.StatusTooManyRequests}, status)
}

// cureFor is empty for an answer that may pass. Any other counts as final, also if its code is new to us.
func cureFor(answer minio.ErrorResponse) string {
	switch answer.Code {
	case "RequestTimeout", "IncompleteBody", "BadDigest", "SlowDown": // these have the status 400, and still pass
		return ""
	case minio.NoSuchBucket, minio.InvalidBucketName:
		return "make the bucket, or check its name"
	case "RequestTimeTooSkewed":
		return "set this machine's clock"
	case "PermanentRedirect", "AuthorizationHeaderMalformed", "IllegalLocationConstraintException", "InvalidRegion":
		return "set AWS_REGION to the bucket's region, " + cmp.Or(answer.Region, "which its owner can tell")
	case "ExpiredToken", "InvalidToken", "TokenRefreshRequired":
		return "renew AWS_SESSION_TOKEN, or use a profile that renews it"
	}
	switch {
	case mayPass(answer.StatusCode):
		return ""
	case answer.StatusCode == http.StatusForbidden || answer.StatusCode == http.StatusUnauthorized:
		return credentialsCure + ", for a user who may list, read and write there"
	default:
		return "check the endpoint, the region and the bucket's rules"
	}
}

func (b *s3) explained(err error) error {
	answer := minio.ToErrorResponse(err)
	_, isUntrusted := errors.AsType[*tls.CertificateVerificationError](err)
	switch cure := cureFor(answer); {
	case answer.Code == minio.NoSuchKey:
		return fs.ErrNotExist
	case isUntrusted || errors.Is(err, http.ErrSchemeMismatch):
		return fmt.Errorf("%w (%w): check the endpoint, or name its authority in AWS_CA_BUNDLE", ErrRefused, err)
	case cure != "":
		b.credentials.Expire() // the next try may find new ones
		return fmt.Errorf("%w (%s): %s", ErrRefused, shell.Printable(answer.Code+": "+err.Error()), cure)
	default:
		return err
	}
}

func (b *s3) Put(ctx context.Context, key string, content []byte) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	_, err := b.client.Client.PutObject(ctx, b.name, b.prefix+key, bytes.NewReader(content), int64(len(content)), minio.PutObjectOptions{DisableMultipart: true})
	return b.explained(err)
}

func (b *s3) Get(ctx context.Context, key string, limit int64) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	body, info, _, err := b.client.GetObject(ctx, b.name, b.prefix+key, minio.GetObjectOptions{})
	if err != nil {
		return nil, b.explained(err)
	}
	defer body.Close()
	return readAtMost(body, info.Size, limit)
}

func (b *s3) List(ctx context.Context, folder, after string) iter.Seq2[Object, error] {
	return func(yield func(Object, error) bool) {
		o := minio.ListObjectsOptions{Prefix: b.prefix + folder + "/", Recursive: true}
		if after != "" {
			o.StartAfter = b.prefix + after
		}
		for listed := range b.client.ListObjectsIter(ctx, b.name, o) {
			isFolder := strings.HasSuffix(listed.Key, "/")
			if !isFolder && !yield(Object{strings.TrimPrefix(listed.Key, b.prefix), listed.Size}, b.explained(listed.Err)) || listed.Err != nil {
				return
			}
		}
		// The library ends such a listing as if it were whole.
		if ctx.Err() != nil {
			yield(Object{}, ctx.Err())
		}
	}
}

func (b *s3) Delete(ctx context.Context, key string) error {
	return b.explained(b.client.RemoveObject(ctx, b.name, b.prefix+key, minio.RemoveObjectOptions{}))
}
