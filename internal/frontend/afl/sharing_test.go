package afl

import (
	"strings"
	"testing"
)

func TestInputsAreSharedOnlyIfNobodyThenSeesAStaleOne(t *testing.T) {
	byFile, byMemory := peer{"by-file", false}, peer{"by-memory", true}
	for name, c := range map[string]struct {
		change func(*sharing)
		from   inputOrigin
		said   string
	}{
		"alone":               {func(*sharing) {}, fromSegment, ""},
		"no segment":          {func(s *sharing) { s.room = 0 }, fromFile, ""},
		"unknown file":        {func(s *sharing) { s.knowsFile = false }, fromFile, ""},
		"input that fits":     {func(s *sharing) { s.largest = 100 }, fromSegment, ""},
		"input too large":     {func(s *sharing) { s.largest = 101 }, fromFile, ""},
		"peer with a file":    {func(s *sharing) { s.peers = []peer{byFile} }, fromFile, ""},
		"peer with a harness": {func(s *sharing) { s.peers = []peer{byMemory, byMemory} }, fromSegment, ""},
		"peers that differ":   {func(s *sharing) { s.peers = []peer{byMemory, byFile} }, fromSegment, "by-file may see stale inputs"},
		"SAND":                {func(s *sharing) { s.hasSanitizer = true }, fromFile, ""},
		"SAND with a harness": {func(s *sharing) { s.hasSanitizer, s.peers = true, []peer{byMemory} }, fromSegment, ""},
		"SAND for a harness":  {func(s *sharing) { s.hasSanitizer, s.isSanitizer, s.peers = true, true, []peer{byMemory} }, fromEither, ""},
		"unseen peer":         {func(s *sharing) { s.unseenPeer = true }, fromFile, ""},
		"mutator sends":       {func(s *sharing) { s.mutatorSends = true }, fromFile, ""},
		"mutator sends late":  {func(s *sharing) { s.mutatorSends, s.sendsLate = true, true }, fromFile, "unset AFL_CUSTOM_MUTATOR_LATE_SEND"},
		"nobody sends late":   {func(s *sharing) { s.sendsLate = true }, fromSegment, ""},
	} {
		s := sharing{room: 100, knowsFile: true}
		c.change(&s)
		from, said, err := s.decide()
		if err != nil {
			said = err.Error()
		}
		if from != c.from || !strings.Contains(said, c.said) || (said == "") != (c.said == "") {
			t.Errorf("%s: got %v, %q", name, from, said)
		}
	}
}
