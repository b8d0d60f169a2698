// Package rewind tests that each input meets what a fresh process would, and how stores are switched.
package rewind

import (
	"testing"

	"github.com/sanshift/sanshift/test/kit"
)

func TestMain(m *testing.M) { kit.Main(m) }
