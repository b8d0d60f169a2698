package triage

import "strings"

// meanings say in a sentence what each type of bug is, for people who meet one on a code host.
var meanings = map[string]string{
	"heap-buffer-overflow":          "The program reads or writes outside a block of the heap.",
	"heap-use-after-free":           "The program uses a block of the heap that it has freed.",
	"stack-buffer-overflow":         "The program reads or writes outside a local variable.",
	"stack-buffer-underflow":        "The program reads or writes before a function's local variables.",
	"dynamic-stack-buffer-overflow": "The program reads or writes outside a variable-length array, or a block from alloca.",
	"stack-use-after-scope":         "The program uses a local variable whose scope has ended.",
	"stack-use-after-return":        "The program uses a local variable of a function that has returned.",
	"global-buffer-overflow":        "The program reads or writes outside a global or static variable.",
	"container-overflow":            "The program uses a container's memory beyond its size, though within its capacity.",
	"intra-object-overflow":         "The program reads or writes outside an array that is a field of a struct.",
	"use-after-poison":              "The program uses memory that it has itself marked as unusable.",
	"double-free":                   "The program frees a block twice.",
	"bad-free":                      "The program frees an address at which no block begins.",
	"alloc-dealloc-mismatch":        "The program releases a block by a function that does not go with the one that allocated it.",
	"new-delete-type-mismatch":      "The program deletes an object as a type of another size or alignment.",
	"negative-size-param":           "The program gives a negative size to a function of the C library.",
	"allocation-size-too-big":       "The program asks for a block that is larger than the allocator allows.",
	"stack-overflow":                "The program exhausts its stack, by recursion or by a huge frame.",
	"memory-leak":                   "The program loses its last pointer to a block that it has not freed.",
	"use-of-uninitialized-value":    "What the program does depends on memory that it has never written.",
	"timeout":                       "The program does not end in time.",
	"out-of-memory":                 "The program takes more memory than it may have.",
	"panic":                         "Rust code panics, and that ends the program.",
	"SEGV":                          "The program uses an address that is not mapped, or not for that kind of access.",
	"ABRT":                          "The program aborts, as it does when an assertion fails or an exception is not caught.",
	"FPE":                           "The program divides an integer by zero, or the quotient does not fit.",
	"ILL":                           "The program reaches a trap, or an instruction that the processor does not know.",
}

func meaningOf(bug string) string {
	switch {
	case meanings[bug] != "":
		return meanings[bug]
	case strings.HasSuffix(bug, "-param-overlap"):
		return "The program copies between ranges that overlap, by a function that forbids this."
	case strings.HasPrefix(bug, "SIG"):
		return "The program dies of " + bug + ", without a report."
	default:
		return "A sanitizer reports " + bug + " when the program runs this input."
	}
}
