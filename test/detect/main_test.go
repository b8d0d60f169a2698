// Package detect tests what is found, beside the stock sanitizers, with source and without.
package detect

import (
	"testing"

	"github.com/sanshift/sanshift/test/kit"
)

func TestMain(m *testing.M) { kit.Main(m) }
