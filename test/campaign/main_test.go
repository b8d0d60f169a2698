// Package campaign tests fuzz, triage, corpus and sharing, and that they lose and leak nothing.
package campaign

import (
	"testing"

	"github.com/sanshift/sanshift/test/kit"
)

func TestMain(m *testing.M) { kit.Main(m) }
