// Package fuzzers tests bundles under AFL++, libFuzzer and their tools.
package fuzzers

import (
	"testing"

	"github.com/sanshift/sanshift/test/kit"
)

func TestMain(m *testing.M) { kit.Main(m) }
