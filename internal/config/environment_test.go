package config

import (
	"slices"
	"strings"
	"testing"
)

func TestKubernetesVariablesAreNoMistake(t *testing.T) {
	injected := `SANSHIFT_SERVICE_HOST=10.96.0.1 SANSHIFT_PORT=tcp://10.96.0.1:80 SANSHIFT_STATUS_SERVICE_PORT=80 SANSHIFT_A_B_SERVICE_PORT_WEB_UI=80
		SANSHIFT_STORE_PORT=udp://10.96.0.1:53 SANSHIFT_X_PORT_80_TCP=tcp://10.96.0.1:80 SANSHIFT_PORT_80_TCP_PROTO=tcp SANSHIFT_X_PORT_9_SCTP_ADDR=10.96.0.1`
	if err := checkVariables(strings.Fields(injected)); err != nil {
		t.Error(err)
	}
	for _, mistyped := range []string{"SANSHIFT_PORT=8080", "SANSHIFT_STOER=rbtree", "SANSHIFT_LISTEN_PORT=80", "SANSHIFT_SOKET=tcp://80", "SANSHIFT_store=asan"} {
		if checkVariables([]string{mistyped}) == nil {
			t.Errorf("%s was taken", mistyped)
		}
	}
}

func TestChildrenGetNoSecrets(t *testing.T) {
	secrets := strings.Fields(`SANSHIFT_TOKEN __SANSHIFT_TOKEN_HASH AWS_ACCESS_KEY_ID AWS_SECRET_ACCESS_KEY AWS_SESSION_TOKEN AWS_SECRET_KEY
		AWS_WEB_IDENTITY_TOKEN_FILE AWS_CONTAINER_AUTHORIZATION_TOKEN AWS_CONTAINER_CREDENTIALS_FULL_URI`)
	for _, name := range secrets {
		t.Setenv(name, "hush")
	}
	t.Setenv("AWS_REGION", "eu-west-1")
	t.Setenv("PARSER_TOKEN", "its own")
	env := ChildEnvironment()
	if at := slices.IndexFunc(env, func(v string) bool { return strings.HasSuffix(v, "=hush") }); at >= 0 {
		t.Error(env[at])
	}
	if !slices.Contains(env, "AWS_REGION=eu-west-1") || !slices.Contains(env, "PARSER_TOKEN=its own") {
		t.Error("a variable that is no secret of ours is gone")
	}
}
