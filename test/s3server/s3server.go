// Package s3server runs an S3 server on loopback, with one bucket: a Go library in this process, or a real MinIO.
package s3server

import (
	"context"
	"fmt"
	"net"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
)

// Bucket is there from the start.
const Bucket = "fuzzing"

const user, secret, region = "tester", "not-a-secret", "us-east-1"

// Server keeps its address and its objects when it is stopped and started again.
type Server struct {
	Client *minio.Client
	// Stop cuts all connections. It may be called again.
	Stop    func()
	address string
	serve   func(address string) (stop func(), err error)
}

// FreeAddress is one on loopback at which nobody listens now.
func FreeAddress() (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	return listener.Addr().String(), listener.Close()
}

func start(serve func(address string) (stop func(), err error)) (s *Server, err error) {
	s = &Server{serve: serve}
	if s.address, err = FreeAddress(); err != nil {
		return nil, err
	}
	if s.Client, err = minio.New(s.address, &minio.Options{Creds: credentials.NewStaticV4(user, secret, ""), Region: region, MaxRetries: 1}); err != nil {
		return nil, err
	}
	if err := s.Start(); err != nil {
		return nil, err
	}
	return s, s.Client.MakeBucket(context.Background(), Bucket, minio.MakeBucketOptions{})
}

// Variables lead a client to it.
func (s *Server) Variables() []string {
	return []string{"AWS_ACCESS_KEY_ID=" + user, "AWS_SECRET_ACCESS_KEY=" + secret, "AWS_ENDPOINT_URL=http://" + s.address, "AWS_REGION=" + region}
}

// Start returns once it answers.
func (s *Server) Start() (err error) {
	if s.Stop, err = s.serve(s.address); err != nil {
		return err
	}
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(time.Second / 10) {
		if _, err = s.Client.ListBuckets(context.Background()); err == nil {
			return nil
		}
	}
	s.Stop()
	return fmt.Errorf("the S3 server does not answer: %w", err)
}
