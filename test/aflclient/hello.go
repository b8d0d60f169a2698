package aflclient

import (
	"errors"
	"fmt"
	"io"
)

// Manner is which fuzzer the client behaves as.
type Manner int

// The manners.
const (
	// AFLPlusPlus4 answers every offer, and declines a dictionary.
	AFLPlusPlus4 Manner = iota
	// AFLPlusPlus5 also offers its futex.
	AFLPlusPlus5
	// LibAFL answers only if it takes an offer, which is here that of shared input.
	LibAFL
	// AFL2 reads nothing from the hello, and never answers it.
	AFL2
)

const (
	oldOptions, oldMapSize, oldDictionary, oldSharedInput = 0x80000001, 0x40000000, 0x10000000, 0x01000000

	newVersion                                          = 0x41464c01
	newMapSize, newSharedInput, newFutex, newDictionary = 0x1, 0x2, 0x4, 0x800
)

func (t *Target) takeHello(manner Manner) error {
	hello, err := t.read()
	t.Coverage = t.whole[:1<<16]
	if err != nil || manner == AFL2 {
		return err
	}
	if hello == newVersion {
		return t.takeNewHello()
	}
	if hello&oldMapSize != 0 {
		t.Coverage = t.whole[:hello&0x00fffffe>>1+1]
	}
	if t.SharedInput = hello&oldSharedInput != 0; t.SharedInput || (hello&oldDictionary != 0 && manner != LibAFL) {
		return t.write(oldOptions | hello&oldSharedInput)
	}
	return nil
}

func (t *Target) takeNewHello() error {
	err := t.write(^uint32(newVersion))
	next := func() (word uint32) {
		if err == nil {
			word, err = t.read()
		}
		return word
	}
	options := next()
	t.SharedInput, t.Futex = options&newSharedInput != 0, options&newFutex != 0
	if options&newMapSize != 0 {
		t.Coverage = t.whole[:next()]
	}
	if options&newDictionary != 0 {
		_, skipErr := io.CopyN(io.Discard, t.replies, int64(next()))
		err = errors.Join(err, skipErr)
	}
	if last := next(); err == nil && last != newVersion {
		return fmt.Errorf("the hello ends with %#x", last)
	}
	return err
}
