package tune

import (
	"bytes"
	"context"
	"debug/elf"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"sort"
	"time"

	"github.com/ianlancetaylor/demangle"

	"github.com/sanshift/sanshift/internal/bundle/traits"
	"github.com/sanshift/sanshift/report"
)

// moment is a stack sample with names, and the time that it stands for.
type moment struct {
	stackSample
	frames []frame
	weight time.Duration
}

// frame is a function of the source; inlining makes several of one address.
type frame struct {
	function, file string
	line           int
	owner          codeOwner
}

type codeOwner int

const (
	inLibrary codeOwner = iota
	inProgram
	inRuntime
)

const (
	watchFor = 1500 * time.Millisecond
	// sampleEvery is a mean. The pauses vary, so as not to fall in step with the inputs.
	sampleEvery = time.Millisecond
)

// watch takes stack samples of a replay. It gives an error of its own if the system allows none.
func (r *replayer) watch(ctx context.Context) (moments []moment, refusal, err error) {
	stop, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		runtime.LockOSThread() // a tracer is a thread
		for last := time.Now(); ; {
			select {
			case <-stop:
				return
			case <-time.After(rand.N(2 * sampleEvery)):
			}
			g, err := sampleStack(r.engine.Pool.Activity(), r.engine.Spec.Bundle.Program)
			if err != nil {
				refusal = err
			}
			// A long system call keeps the child from stopping, and so makes its stack sample count for more.
			moments, last = append(moments, moment{stackSample: g, weight: time.Since(last)}), time.Now()
		}
	}()
	_, err = r.measure(ctx, watchFor)
	close(stop)
	<-stopped
	if slices.ContainsFunc(moments, func(m moment) bool { return m.stack != nil }) {
		refusal = nil
	}
	return moments, refusal, err
}

// runtimeCode is the functions of a variant that are ours, by their address.
type runtimeCode []elf.Symbol

func (r *replayer) runtimeOf(v *traits.Variant) (code runtimeCode, err error) {
	var variant bytes.Buffer
	if err := r.engine.Spec.Bundle.CopyVariant(&variant, v.Name); err != nil {
		return nil, err
	}
	file, err := elf.NewFile(bytes.NewReader(variant.Bytes()))
	if err != nil {
		return nil, err
	}
	symbols, err := file.Symbols()
	section := file.Section("sanshift_text")
	if section == nil {
		return nil, err
	}
	ours := elf.SectionIndex(slices.Index(file.Sections, section))
	code = slices.DeleteFunc(symbols, func(s elf.Symbol) bool { return s.Section != ours || elf.ST_TYPE(s.Info) != elf.STT_FUNC })
	sort.Slice(code, func(a, b int) bool { return code[a].Value < code[b].Value })
	// A signal's way back lies before the first function, and a name of nothing ends the last.
	return slices.Concat(runtimeCode{{Name: "(runtime)", Value: section.Addr - 1}}, code, runtimeCode{{Value: section.Addr + section.Size}}), err
}

func (code runtimeCode) at(address uint64) string {
	if next := sort.Search(len(code), func(i int) bool { return code[i].Value > address }); next > 0 {
		return code[next-1].Name
	}
	return ""
}

// name gives the moments their frames.
func (r *replayer) name(moments []moment) error {
	v := r.engine.FirstSetup().Variant
	code, err := r.runtimeOf(v)
	for i := range moments {
		m := &moments[i]
		for _, f := range m.stack {
			m.frames = append(m.frames, r.framesOf(v, code, f)...)
		}
	}
	return err
}

func (r *replayer) framesOf(v *traits.Variant, code runtimeCode, f report.Frame) (frames []frame) {
	spec := r.engine.Spec
	if spec.Bundle.Emulated() {
		return []frame{{function: "(the program, under QEMU)", owner: inProgram}}
	}
	if ours := code.at(f.Offset); f.Module == spec.Bundle.Program && ours != "" {
		return []frame{{function: ours, owner: inRuntime}}
	}
	for _, place := range r.engine.Reporter.Symbolizer(v).SourceFrames([]report.Frame{f})[0] {
		named := frame{function: demangle.Filter(place.Function), file: place.File, line: place.Line}
		if f.Module == spec.Bundle.Program || !place.IsSystem() {
			named.owner = inProgram
		}
		if named.function == "" {
			named.function = fmt.Sprintf("(%s)", f.Module)
		}
		frames = append(frames, named)
	}
	return frames
}
