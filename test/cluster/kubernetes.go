package main

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"

	"github.com/sanshift/sanshift/test/s3server"
)

// kubernetes has a real API server take the example's Job. There is no node, so no pod runs.
func kubernetes(l *lab) {
	bin := got(s3server.CondaFolder(l.repository, kubernetesPackages...))
	key := got(x509.MarshalECPrivateKey(got(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))))
	l.write(l.path("key.pem"), string(pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: key})))
	l.write(l.path("tokens"), "test-token,tester,1,system:masters\n")
	l.serve(filepath.Join(bin, "etcd"), "--data-dir=etcd", "--listen-client-urls=http://127.0.0.1:2379", "--advertise-client-urls=http://127.0.0.1:2379", "--listen-peer-urls=http://127.0.0.1:2380")
	l.serve(filepath.Join(bin, "kube-apiserver"), "--etcd-servers=http://127.0.0.1:2379", "--cert-dir=certs", "--bind-address=127.0.0.1", "--advertise-address=127.0.0.1",
		"--endpoint-reconciler-type=none", "--token-auth-file=tokens", "--service-cluster-ip-range=10.0.0.0/24",
		"--service-account-key-file=key.pem", "--service-account-signing-key-file=key.pem", "--service-account-issuer=https://localhost")
	kubectl := func(args ...string) (string, error) {
		return l.try(append([]string{filepath.Join(bin, "kubectl"), "--kubeconfig=/dev/null", "--cache-dir=cache", "--server=https://127.0.0.1:6443", "--certificate-authority=certs/apiserver.crt", "--token=test-token"}, args...)...)
	}
	await("the API server is ready", func() bool { _, err := kubectl("get", "namespace", "default"); return err == nil })
	manifest := filepath.Join(l.repository, "examples/cluster/job.yaml")
	l.write(l.path("wrong.yaml"), strings.Replace(string(got(os.ReadFile(manifest))), "completionMode: Indexed", "completionMode: NonIndexed", 1))
	if _, err := kubectl("create", "-f", "wrong.yaml"); err == nil {
		log.Panic("the server takes a Job that contradicts itself")
	}
	fmt.Print(got(kubectl("version")), got(kubectl("create", "--validate=strict", "--warnings-as-errors", "-f", manifest)), got(kubectl("get", "jobs")))
}
