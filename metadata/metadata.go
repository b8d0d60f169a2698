// Package metadata is the vocabulary that all stores share. A store records
// which bytes of a program's memory may be touched.
//
// The stores that check a program are written in C, and run inside it.
package metadata

import "cmp"

// Kind says why a byte must not be touched. The values are AddressSanitizer's
// shadow bytes.
type Kind uint8

// The poison kinds.
const (
	Addressable   Kind = 0x00
	ArrayCookie   Kind = 0xac
	IntraObject   Kind = 0xbb
	AllocaLeft    Kind = 0xca
	AllocaRight   Kind = 0xcb
	StackLeft     Kind = 0xf1
	StackMid      Kind = 0xf2
	StackRight    Kind = 0xf3
	AfterReturn   Kind = 0xf5
	InitOrder     Kind = 0xf6
	UserPoisoned  Kind = 0xf7
	AfterScope    Kind = 0xf8
	GlobalRedzone Kind = 0xf9
	HeapRedzone   Kind = 0xfa
	Container     Kind = 0xfc
	Freed         Kind = 0xfd
)

var bugs = map[Kind]string{
	HeapRedzone:   "heap-buffer-overflow",
	ArrayCookie:   "heap-buffer-overflow",
	Freed:         "heap-use-after-free",
	StackLeft:     "stack-buffer-underflow",
	StackMid:      "stack-buffer-overflow",
	StackRight:    "stack-buffer-overflow",
	AllocaLeft:    "dynamic-stack-buffer-overflow",
	AllocaRight:   "dynamic-stack-buffer-overflow",
	AfterReturn:   "stack-use-after-return",
	AfterScope:    "stack-use-after-scope",
	GlobalRedzone: "global-buffer-overflow",
	InitOrder:     "initialization-order-fiasco",
	IntraObject:   "intra-object-overflow",
	UserPoisoned:  "use-after-poison",
	Container:     "container-overflow",
}

// Bug is ASan's name for an access to a byte of this kind.
func (k Kind) Bug() string { return cmp.Or(bugs[k], "unknown-crash") }

// Granule is the number of bytes that one shadow byte describes.
const Granule = 8

// Counters is what one execution asked of its store.
type Counters struct {
	Accesses uint64 `json:"accesses"` // checks of a load, a store or a range
	Inserts  uint64 `json:"inserts"`  // ranges poisoned
	Deletes  uint64 `json:"deletes"`  // ranges made addressable
}
