package afl

import (
	"debug/elf"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
)

// sharing has the facts that decide whether inputs come through the fuzzer's segment, or through its file.
// The fuzzer writes only one of the two for all its programs, and whoever reads the other sees a stale input.
type sharing struct {
	// room is the largest input that the segment holds, or 0 if there is none.
	room int
	// largest is the size of the tool's input, where that is known.
	largest int64
	// knowsFile says that we can write the program's file in the fuzzer's place.
	knowsFile bool
	peers     []peer
	// hasSanitizer says that the fuzzer runs a SAND binary, and isSanitizer that we are one.
	hasSanitizer, isSanitizer bool
	// unseenPeer says that a fuzzer whose command line we cannot read has a CmpLog binary.
	unseenPeer bool
	// mutatorSends says that a custom mutator may deliver inputs in the fuzzer's place, and sendsLate that it waits for the pid.
	mutatorSends, sendsLate bool
}

// inputOrigin is where inputs are read from.
type inputOrigin int

const (
	fromFile inputOrigin = iota
	fromSegment
	// fromEither leaves it to what the fuzzer does with the first. Some releases give
	// a SAND binary its inputs as that has asked, and others as their target has.
	fromEither
)

func (s sharing) decide() (from inputOrigin, warning string, err error) {
	if s.mutatorSends && s.sendsLate {
		return fromFile, "", errors.New("a custom mutator that sends late would give each input after its run, and none to a second run: unset AFL_CUSTOM_MUTATOR_LATE_SEND")
	}
	// afl-fuzz 5.02 crashes when it writes the segment for a SAND binary.
	wanted := !s.hasSanitizer && !s.unseenPeer
	if len(s.peers) > 0 {
		first := s.peers[0]
		wanted = first.sharedInput
		if at := slices.IndexFunc(s.peers, func(p peer) bool { return p.sharedInput != wanted }); at >= 0 {
			warning = fmt.Sprintf("only one of %s and %s takes its input from shared memory, so %[2]s may see stale inputs: build both from one harness", first.path, s.peers[at].path)
		}
	}
	switch {
	case !wanted || s.room <= 0 || !s.knowsFile || s.largest > int64(s.room) || s.mutatorSends:
		return fromFile, warning, nil
	case s.isSanitizer:
		return fromEither, warning, nil
	default:
		return fromSegment, warning, nil
	}
}

func surveySharing(t aflTool, room int, knowsFile bool) sharing {
	s := sharing{
		room: room, knowsFile: knowsFile, peers: foreignPeers(t), unseenPeer: t.name == "" && os.Getenv(cmplogVariable) != "",
		hasSanitizer: t.option('w') != "", isSanitizer: isSanitizer(t),
		mutatorSends: mutatorMaySend(), sendsLate: os.Getenv("AFL_CUSTOM_MUTATOR_LATE_SEND") != "",
	}
	// afl-tmin takes larger inputs than its segment holds, and cuts them without a word.
	if info, err := os.Stat(t.option('i')); err == nil && info.Mode().IsRegular() {
		s.largest = info.Size()
	}
	return s
}

// mutatorMaySend is true also of a mutator that cannot be looked into.
func mutatorMaySend() bool {
	libraries := strings.FieldsFunc(os.Getenv("AFL_CUSTOM_MUTATOR_LIBRARY"), func(r rune) bool { return strings.ContainsRune(";:,", r) })
	return os.Getenv("AFL_PYTHON_MODULE") != "" || slices.ContainsFunc(libraries, func(path string) bool {
		file, err := elf.Open(path)
		if err != nil {
			return true
		}
		defer file.Close()
		_, found := definition(file, "afl_custom_fuzz_send")
		return found
	})
}
