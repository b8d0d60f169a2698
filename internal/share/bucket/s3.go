package bucket

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"net/http"
	"net/url"
	"os"
	"path"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
)

// patience bounds one transfer, since a connection may fall silent in the middle.
const patience = 10 * time.Minute

const credentialsCure = "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE"

type s3 struct {
	clock
	client       minio.Core
	transport    http.RoundTripper
	name, prefix string
}

func newS3(u *url.URL) (Bucket, error) {
	query := u.Query()
	for key := range query {
		if key != "endpoint" && key != "region" && key != "use_path_style" {
			return nil, fmt.Errorf("the campaign's URL has the parameter %q: leave it out, since only endpoint, region and use_path_style are known", key)
		}
	}
	endpoint, err := url.Parse(cmp.Or(query.Get("endpoint"), os.Getenv("AWS_ENDPOINT_URL_S3"), os.Getenv("AWS_ENDPOINT_URL"), "https://s3.amazonaws.com"))
	if err != nil || (endpoint.Scheme != "http" && endpoint.Scheme != "https") || strings.Trim(endpoint.Path, "/") != "" {
		return nil, fmt.Errorf("the endpoint of s3://%s is no server's address: give one such as https://HOST:PORT", u.Host)
	}
	o := &minio.Options{
		Secure: endpoint.Scheme == "https", Region: cmp.Or(query.Get("region"), os.Getenv("AWS_REGION"), os.Getenv("AWS_DEFAULT_REGION")),
		MaxRetries: 3, // the next round tries again
	}
	if query.Get("use_path_style") == "true" {
		o.BucketLookup = minio.BucketLookupPath
	}
	// The library's other providers would ask a metadata address.
	o.Creds = credentials.NewChainCredentials([]credentials.Provider{&credentials.EnvAWS{}, &credentials.FileAWSCredentials{}})
	if value, err := o.Creds.GetWithContext(nil); err != nil || value.SignerType.IsAnonymous() {
		return nil, fmt.Errorf("there are no credentials for s3://%s: %s", u.Host, credentialsCure)
	}
	b := &s3{name: u.Host, prefix: strings.TrimLeft(path.Clean("/"+u.Path)+"/", "/")}
	o.Transport = b
	if b.transport, err = minio.DefaultTransport(o.Secure); err != nil {
		return nil, err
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

func explained(err error) error {
	if err == nil {
		return nil
	}
	switch answer := minio.ToErrorResponse(err); {
	case answer.Code == minio.NoSuchKey:
		return fs.ErrNotExist
	case answer.Code == minio.NoSuchBucket || answer.Code == minio.InvalidBucketName:
		return fmt.Errorf("%w (%w): make the bucket, or check its name", ErrRefused, err)
	case answer.Code == "RequestTimeTooSkewed":
		return fmt.Errorf("%w (%w): set this machine's clock", ErrRefused, err)
	case answer.StatusCode == http.StatusForbidden:
		return fmt.Errorf("%w (%w): %s, for a user who may list, read and write there", ErrRefused, err, credentialsCure)
	default:
		return err
	}
}

func (b *s3) Put(ctx context.Context, key string, content []byte) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	_, err := b.client.Client.PutObject(ctx, b.name, b.prefix+key, bytes.NewReader(content), int64(len(content)), minio.PutObjectOptions{DisableMultipart: true})
	return explained(err)
}

func (b *s3) Get(ctx context.Context, key string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	body, _, _, err := b.client.GetObject(ctx, b.name, b.prefix+key, minio.GetObjectOptions{})
	if err != nil {
		return nil, explained(err)
	}
	defer body.Close()
	return io.ReadAll(body)
}

func (b *s3) List(ctx context.Context, folder, after string) iter.Seq2[Object, error] {
	return func(yield func(Object, error) bool) {
		o := minio.ListObjectsOptions{Prefix: b.prefix + folder + "/", Recursive: true}
		if after != "" {
			o.StartAfter = b.prefix + after
		}
		for listed := range b.client.ListObjectsIter(ctx, b.name, o) {
			isFolder := strings.HasSuffix(listed.Key, "/")
			if !isFolder && !yield(Object{strings.TrimPrefix(listed.Key, b.prefix), listed.Size}, explained(listed.Err)) || listed.Err != nil {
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
	return explained(b.client.RemoveObject(ctx, b.name, b.prefix+key, minio.RemoveObjectOptions{}))
}
