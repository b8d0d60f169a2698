package builder

import (
	"fmt"

	"github.com/sanshift/sanshift/clangplug/internal/link"
	"github.com/sanshift/sanshift/internal/toolchain"
)

// withLLVMOf returns a builder for the release of LLVM that compiled the modules.
func (b Builder) withLLVMOf(e *link.Embedded) (Builder, error) {
	release, err := e.LLVMRelease()
	if err != nil || release == 0 || release == b.Release {
		return b, err
	}
	llvm, err := toolchain.FindRelease(release)
	return Builder{llvm}, err
}

// keepLinkedModules drops the modules that the recorded link does not use. It warns of each object that was edited so
// much that its bitcode cannot be used.
func keepLinkedModules(e *link.Embedded) error {
	byDigest, linked := map[string]link.BitcodeModule{}, map[string]bool{}
	for _, m := range e.Modules {
		byDigest[m.Digest] = m
	}
	e.Modules = nil
	for o := range e.Link.Objects() {
		if o.Changed != "" {
			Warnf("%s gets no checks, because %s: objcopy may only rename, hide or weaken its symbols, and objects are joined by `sanshift-cc -r`", o.Title(), o.Changed)
		}
		if o.Module == "" || linked[o.Module] {
			continue
		}
		if byDigest[o.Module].Bitcode == nil {
			return fmt.Errorf("the bitcode of %s is missing: have the linker's script keep the section %s", o.Title(), link.RecordSection)
		}
		e.Modules, linked[o.Module] = append(e.Modules, byDigest[o.Module]), true
	}
	return nil
}
