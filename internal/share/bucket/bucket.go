// Package bucket keeps named objects in a shared folder or in S3. An object appears whole or not at all.
package bucket

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"
)

// Mark is the object by which a shared campaign is known.
const Mark = "sanshift-campaign.json"

// ErrRefused is the cause when waiting will not help.
var ErrRefused = errors.New("refused")

// Object is what a listing says of one.
type Object struct {
	Key  string
	Size int64
}

// Bucket is safe for concurrent use. Keys are paths with slashes.
type Bucket interface {
	fmt.Stringer
	Put(ctx context.Context, key string, content []byte) error
	// Get gives fs.ErrNotExist only if the bucket is there, and the object is not. It reads no more bytes than the limit.
	Get(ctx context.Context, key string, limit int64) ([]byte, error)
	// List gives, in order, the objects below a folder whose keys come after the given one.
	List(ctx context.Context, folder, after string) iter.Seq2[Object, error]
	Delete(ctx context.Context, key string) error
	// Now goes by the bucket's own clock, once something has been put.
	Now() time.Time
}

// Open takes s3://BUCKET/PREFIX, file:///FOLDER or a folder's path. It makes no request.
func Open(address string) (Bucket, error) {
	if !hasScheme(address) {
		return newFolder(address)
	}
	u, err := url.Parse(address)
	switch {
	case err != nil: // its text would repeat a password
		return nil, fmt.Errorf("the campaign's URL is malformed (%w): give s3://BUCKET/PREFIX, or a folder", errors.Unwrap(err))
	case u.User != nil:
		return nil, errors.New("the campaign's URL has credentials, which every process could read: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY")
	case u.Scheme == "s3" && u.Host != "":
		return newS3(u)
	case u.Scheme == "file" && (u.Host == "" || u.Host == "localhost") && u.Path != "":
		return newFolder(u.Path)
	default:
		return nil, fmt.Errorf("%q names no shared campaign: give s3://BUCKET/PREFIX, file:///FOLDER, or a folder's path", address)
	}
}

func hasScheme(address string) bool { return strings.Contains(address, "://") }

// IsShared tells the address of a shared campaign from the path of any other folder.
func IsShared(address string) bool {
	_, err := os.Stat(filepath.Join(address, Mark))
	return hasScheme(address) || err == nil
}

// IsUnreadable reports whether an error concerns one object, and not the way to the bucket.
func IsUnreadable(err error) bool {
	return errors.Is(err, fs.ErrPermission) || errors.Is(err, errTooLarge)
}

var errTooLarge = errors.New("it is larger than any that sanshift writes")

// readAtMost is given the size that the object is said to have, which may be wrong.
func readAtMost(object io.Reader, size, limit int64) ([]byte, error) {
	if size > limit {
		return nil, errTooLarge
	}
	content := bytes.NewBuffer(make([]byte, 0, max(size, 0)+bytes.MinRead))
	if count, err := content.ReadFrom(io.LimitReader(object, limit+1)); err != nil || count <= limit {
		return content.Bytes(), err
	}
	return nil, errTooLarge
}

// remoteClock follows another machine's, whatever is done to this one's.
type remoteClock struct{ heard atomic.Pointer[[2]time.Time] }

func (c *remoteClock) hear(theirs time.Time) { c.heard.Store(&[2]time.Time{theirs, time.Now()}) }

// Now is this machine's time until another has been heard.
func (c *remoteClock) Now() time.Time {
	if heard := c.heard.Load(); heard != nil {
		return heard[0].Add(time.Since(heard[1]))
	}
	return time.Now()
}
