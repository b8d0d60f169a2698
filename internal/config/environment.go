package config

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
)

// VariableOf is the variable for a setting.
func VariableOf(key string) string { return prefix + strings.ToUpper(key) }

// TokenHashVariable gives a bundle under a fuzzer the means to check a token, without giving it the token.
const TokenHashVariable = "__SANSHIFT_TOKEN_HASH"

var (
	tokenVariable = regexp.MustCompile(`^(SANSHIFT_TOKEN|` + TokenHashVariable + `)=`)
	awsSecret     = regexp.MustCompile(`^AWS_\w*(KEY|SECRET|TOKEN|CREDENTIAL)\w*=`)
	// Kubernetes gives these to every pod, for each Service whose name begins with "sanshift".
	serviceVariable = regexp.MustCompile(`^\w+_(SERVICE_(HOST|PORT(_\w+)?)=|PORT_\d+_(TCP|UDP|SCTP)(_(ADDR|PORT|PROTO))?=|PORT=(tcp|udp|sctp)://)`)
)

// WithoutToken is an environment less the one secret that a bundle has of its own.
func WithoutToken(env []string) []string {
	return slices.DeleteFunc(slices.Clone(env), tokenVariable.MatchString)
}

// ChildEnvironment is what the commands give a fuzzer or a program: their own, less the token and the bucket's credentials.
// CmpLog copies whatever a program compares its input with into that input, which a worker then publishes.
func ChildEnvironment() []string {
	return slices.DeleteFunc(WithoutToken(os.Environ()), awsSecret.MatchString)
}

// checkVariables fails for one that looks like a setting and is none.
func checkVariables(env []string) error {
	for _, variable := range env {
		name, _, _ := strings.Cut(variable, "=")
		key, isOurs := strings.CutPrefix(name, prefix)
		isSetting := name == ReplayVariable || (key == strings.ToUpper(key) && isKnown(strings.ToLower(key)))
		if isOurs && !isSetting && !serviceVariable.MatchString(variable) {
			return fmt.Errorf("%s is no setting: unset it, or choose from %s", name, VariableOf(keyNames(", "+prefix)))
		}
	}
	return nil
}
