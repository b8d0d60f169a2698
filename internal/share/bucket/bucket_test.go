package bucket

import (
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
)

// TestMain sends whatever is not for the loopback to a proxy that refuses it, so that no mistake can reach another host.
func TestMain(m *testing.M) {
	proxy := httptest.NewServer(http.NotFoundHandler())
	defer proxy.Close()
	for name, value := range map[string]string{"HTTP_PROXY": proxy.URL, "HTTPS_PROXY": proxy.URL, "NO_PROXY": "127.0.0.1"} {
		if err := os.Setenv(name, value); err != nil {
			panic(err)
		}
	}
	m.Run()
}

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func TestAFolderKeepsObjectsInOrderAndKnowsWhenItHasGone(t *testing.T) {
	root := filepath.Join(t.TempDir(), "shared")
	b, err := Open("file://" + root)
	must(t, err)
	for _, key := range []string{Mark, "x/2/a", "x/1/b", "x/1/a", "x/3/a", "y/1"} {
		must(t, b.Put(t.Context(), key, []byte(key)))
	}
	must(t, b.Delete(t.Context(), "x/3/a"), os.WriteFile(root+"/x/2/.half", nil, 0o644))
	var keys []string
	for object, err := range b.List(t.Context(), "x", "x/1/a") {
		must(t, err)
		keys = append(keys, object.Key)
	}
	_, missing := b.Get(t.Context(), "x/3/a", 99)
	_, large := b.Get(t.Context(), "x/1/a", 4)
	if !slices.Equal(keys, []string{"x/1/b", "x/2/a"}) || !errors.Is(missing, fs.ErrNotExist) || !IsUnreadable(large) || !IsShared(root) {
		t.Errorf("got %q, %v and %v", keys, missing, large)
	}

	must(t, os.RemoveAll(root), os.Mkdir(root, 0o755))
	_, gone := b.Get(t.Context(), "x/1/a", 99)
	if err := b.Put(t.Context(), "x/4", nil); gone == nil || errors.Is(gone, fs.ErrNotExist) || err == nil || errors.Is(err, ErrRefused) {
		t.Errorf("got %v and %v", gone, err)
	}
}

// cloud is S3, STS and the metadata service, all on the loopback.
type cloud struct {
	sync.Mutex
	// status and code are S3's answer, if they are set. signature is that of its last request.
	status          int
	code, signature string
	metadataAsked   bool
	home            string
}

func (c *cloud) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	c.Lock()
	defer c.Unlock()
	switch action := r.PostFormValue("Action"); {
	case strings.HasPrefix(r.URL.Path, "/latest/"):
		c.metadataAsked = true
		w.Header().Set("X-Aws-Ec2-Metadata-Token-Ttl-Seconds", "60")
		if strings.HasSuffix(r.URL.Path, "/role") {
			_, _ = fmt.Fprint(w, `{"Code": "Success", "AccessKeyId": "MACHINE", "SecretAccessKey": "s", "Token": "t", "Expiration": "2099-01-01T00:00:00Z"}`)
		} else {
			_, _ = fmt.Fprint(w, "role")
		}
	case r.PostFormValue("WebIdentityToken") == "stale":
		http.Error(w, "<ErrorResponse><Error><Code>InvalidIdentityToken</Code><Message>It is stale.</Message></Error></ErrorResponse>", http.StatusBadRequest)
	case action != "":
		_, _ = fmt.Fprintf(w, `<%[1]sResponse><%[1]sResult><Credentials><AccessKeyId>%[1]s</AccessKeyId><SecretAccessKey>s</SecretAccessKey>
			<SessionToken>t</SessionToken><Expiration>2099-01-01T00:00:00Z</Expiration></Credentials></%[1]sResult></%[1]sResponse>`, action)
	case c.status != 0:
		http.Error(w, "<Error><Code>"+c.code+"</Code><Message>No.</Message><Region>eu-north-1</Region></Error>", c.status)
	default:
		c.signature = r.Header.Get("Authorization")
	}
}

// newCloud points every variable of AWS's library at the mock. In the config and the variables, ~ stands for the home.
func newCloud(t *testing.T, config string, variables ...string) *cloud {
	c := &cloud{home: t.TempDir()}
	server := httptest.NewServer(c)
	t.Cleanup(server.Close)
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "AWS_") {
			t.Setenv(name, "")
		}
	}
	inHome := strings.NewReplacer("~", c.home).Replace
	for _, variable := range append([]string{"HOME=~", "AWS_CONFIG_FILE=~/config", "AWS_SHARED_CREDENTIALS_FILE=~/none", "AWS_MAX_ATTEMPTS=1",
		"AWS_ENDPOINT_URL=" + server.URL, "AWS_EC2_METADATA_SERVICE_ENDPOINT=" + server.URL}, variables...) {
		name, value, _ := strings.Cut(inHome(variable), "=")
		t.Setenv(name, value)
	}
	for name, text := range map[string]string{
		"config": "[default]\nregion = eu-west-2\n" + inHome(config), "token": "fresh", "stale": "stale",
		"a tool": "#!/bin/sh\n" + `echo '{"Version": 1, "AccessKeyId": "PROCESS'"$1"'", "SecretAccessKey": "s"}'`,
	} {
		must(t, os.WriteFile(filepath.Join(c.home, name), []byte(text), 0o755))
	}
	return c
}

func put(t *testing.T) error {
	b, err := Open("s3://fuzzing/prog")
	if err != nil {
		return err
	}
	return b.Put(t.Context(), "key", nil)
}

func TestCredentialsComeAsInAWSsOwnTools(t *testing.T) {
	const role = "arn:aws:iam::1:role/fuzz"
	for _, c := range []struct{ config, variables, key, refusal string }{
		{"", "AWS_ACCESS_KEY_ID=PLAIN AWS_SECRET_ACCESS_KEY=s", "PLAIN", ""},
		{`credential_process = "~/a tool"`, "", "PROCESS", ""},
		{`credential_process = "~/a tool" 'X'`, "", "PROCESSX", ""},
		{"aws_access_key_id = BASE\naws_secret_access_key = s\n[profile p]\nregion = eu-west-2\nsource_profile = default\nrole_arn = " + role, "AWS_PROFILE=p", "AssumeRole", ""},
		{"web_identity_token_file = ~/token\nrole_arn = " + role, "", "AssumeRoleWithWebIdentity", ""},
		{"", "AWS_WEB_IDENTITY_TOKEN_FILE=~/token AWS_ROLE_ARN=" + role, "AssumeRoleWithWebIdentity", ""},
		{"", "AWS_EC2_METADATA_DISABLED=false", "MACHINE", ""},
		{"credential_source = Ec2InstanceMetadata\nrole_arn = " + role, "", "AssumeRole", ""},
		{"", "", "", "there are no credentials"},
		{"", "AWS_PROFILE=mistyped", "", "mistyped"},
		{"credential_process = false", "", "", "exit status 1"},
		{"", "AWS_WEB_IDENTITY_TOKEN_FILE=~/stale AWS_ROLE_ARN=" + role, "", "InvalidIdentityToken"},
		{"", "AWS_WEB_IDENTITY_TOKEN_FILE=~/gone AWS_ROLE_ARN=" + role, "", "gone: no such file"},
	} {
		t.Run(c.key+c.refusal, func(t *testing.T) {
			cloud := newCloud(t, c.config, strings.Fields(c.variables)...)
			err := put(t)
			if c.key != "" && (err != nil || !strings.Contains(cloud.signature, "Credential="+c.key+"/") || !strings.Contains(cloud.signature, "/eu-west-2/")) {
				t.Errorf("got %q, %v", cloud.signature, err)
			}
			isFinal := errors.Is(err, ErrRefused) || c.refusal == "mistyped"
			if c.refusal != "" && (!isFinal || !strings.Contains(err.Error(), c.refusal) || errors.Is(err, fs.ErrNotExist)) {
				t.Errorf("got %v", err)
			}
			if cloud.metadataAsked != strings.Contains(strings.ToLower(c.config+c.variables), "metadata") {
				t.Errorf("the metadata service was asked: %v", cloud.metadataAsked)
			}
		})
	}
}

func TestAnErrorThatWillNotPassIsARefusal(t *testing.T) {
	for _, c := range []struct {
		status     int
		code, cure string
	}{
		{301, "PermanentRedirect", "eu-north-1"}, {400, "AuthorizationHeaderMalformed", "eu-north-1"}, {400, "ExpiredToken", "renew"}, {400, "InvalidToken", "renew"},
		{403, "SignatureDoesNotMatch", "AWS_SECRET_ACCESS_KEY"}, {404, "NoSuchBucket", "make the bucket"}, {405, "NewToUs", "check the endpoint"},
		{400, "RequestTimeout", ""}, {409, "OperationAborted", ""}, {429, "TooManyRequests", ""}, {503, "SlowDown", ""},
	} {
		cloud := newCloud(t, "", "AWS_ACCESS_KEY_ID=PLAIN", "AWS_SECRET_ACCESS_KEY=s")
		cloud.status, cloud.code = c.status, c.code
		err := put(t)
		if err == nil || errors.Is(err, ErrRefused) != (c.cure != "") || (c.cure != "" && (!strings.Contains(err.Error(), c.code) || !strings.Contains(err.Error(), c.cure))) {
			t.Errorf("%s: got %v", c.code, err)
		}
	}
}

func TestARefusedWorkerTakesRenewedCredentials(t *testing.T) {
	cloud := newCloud(t, "aws_access_key_id = OLD\naws_secret_access_key = s")
	b, err := Open("s3://fuzzing/prog")
	must(t, err, b.Put(t.Context(), "key", nil), os.WriteFile(cloud.home+"/config", []byte("[default]\naws_access_key_id = NEW\naws_secret_access_key = s"), 0o600))
	cloud.status, cloud.code = 400, "ExpiredToken"
	refusal := b.Put(t.Context(), "key", nil)
	cloud.status = 0
	must(t, b.Put(t.Context(), "key", nil))
	if refusal == nil || !strings.Contains(cloud.signature, "=NEW/") {
		t.Errorf("got %v, and %q", refusal, cloud.signature)
	}
}
