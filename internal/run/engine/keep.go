package engine

import (
	"fmt"
	"path/filepath"
	"strings"

	"github.com/sanshift/sanshift/internal/bundle/traits"
	"github.com/sanshift/sanshift/internal/config"
	"github.com/sanshift/sanshift/internal/run/judge"
	"github.com/sanshift/sanshift/internal/run/runner"
	"github.com/sanshift/sanshift/internal/text/shell"
	"github.com/sanshift/sanshift/internal/workdir"
	"github.com/sanshift/sanshift/internal/workdir/saved"
)

// Label is why an input is saved: a word for its file's name, and what completes "an input ...".
type Label struct{ Word, Clause string }

var labels = map[judge.Reason]Label{
	judge.Unrepeated:  {"unrepeated", "crashed, but not again in a fresh process"},
	judge.BehindGate:  {"behind-gate", "has a bug that the gate let through"},
	judge.BeyondStore: {"beyond-store", "has a bug that the chosen store cannot see"},
	judge.OracleDied:  {"oracle-died", "killed an oracle, which made no report of its own"},
	judge.Undecided:   {"unconfirmed", "crashed, and could not be run again"},
}

var leaked = Label{"leak", "has a leak, which counts only once"}

// maxAlike is how many inputs of one crash a process saves.
const maxAlike = 100

func (e *Engine) keep(k judge.Keep) {
	inputs := k.Inputs(e.runner.Input())
	if k.Run.Variant.Role != traits.Oracle { // what an oracle does not repeat may be another input's bug
		e.runner.PassOver(k.Run.ShallowKey)
	}
	if k.Reason == judge.NeedsEarlier {
		e.saveSequence(k.Run, inputs)
		return
	}
	// One frequent crash must not fill the folder, and so keep others out.
	signature := fmt.Sprint(k.Reason, k.Run.Signature())
	e.Sampler.CountSaved()
	e.kept[signature]++
	if e.kept[signature] > maxAlike {
		e.Spec.WarnOnce(fmt.Sprintf("an input %s, like %d that are saved in %s: no more of those are saved", labels[k.Reason].Clause, maxAlike, e.Folders.Unrepeated))
		return
	}
	name := e.save(e.Folders.Unrepeated, labels[k.Reason], signature, inputs[0])
	// The run that saw it may be the only one that ever will. A dying oracle has seen nothing.
	if f := e.Reporter.OfRun(k.Run); f != nil && k.Reason != judge.OracleDied && name != "" {
		e.saveRawReport(k.Run, inputs[0])
		if err := saved.Whole(filepath.Join(e.Folders.Reports, name), []byte(f.Symbolized())); err != nil {
			e.Spec.WarnOnce(fmt.Sprintf("a report cannot be saved in %s: set SANSHIFT_UNREPEATED to a writable folder", e.Folders.Reports))
		}
	}
}

// SaveUnrepeated saves an input that may crash, but that the fuzzer is not told of as a crash.
func (e *Engine) SaveUnrepeated(why Label, input []byte) {
	e.Sampler.CountSaved()
	e.Save(e.Folders.Unrepeated, why, input)
}

// Save writes an input to a folder, and says so once for each reason.
func (e *Engine) Save(folder string, why Label, input []byte) { e.save(folder, why, "", input) }

// save gives the file's name, if it has written one.
func (e *Engine) save(folder string, why Label, signature string, input []byte) string {
	if e.runner.Input() == nil {
		e.Spec.WarnOnce("an input " + why.Clause + ", and cannot be saved: pass it by @@ or stdin")
	} else if name := saved.Room(folder, why.Word, signature, input); name == "" {
		e.Spec.WarnOnce(fmt.Sprintf("an input %s, and is not saved, since %s holds %d such inputs: triage them, and move them away", why.Clause, folder, saved.MaxInputs))
	} else if err := saved.Whole(filepath.Join(folder, name), input); err != nil {
		e.Spec.WarnOnce(fmt.Sprintf("an input %s, and cannot be saved in %s: set SANSHIFT_UNREPEATED to a writable folder", why.Clause, folder))
	} else {
		e.Spec.WarnOnce(fmt.Sprintf("an input %s: such inputs are saved in %s", why.Clause, folder))
		return name
	}
	return ""
}

func (e *Engine) saveSequence(r *judge.Run, inputs [][]byte) {
	folder, _ := filepath.Abs(filepath.Join(e.Folders.Sequences, saved.SequenceName(inputs)))
	command, text := e.ReplayCommand(folder), "The program died of a signal, with no report.\n"
	if f := e.Reporter.OfRun(r); f != nil {
		text = f.Symbolized()
	}
	err := saved.Sequence(folder, inputs)
	if err == nil {
		err = saved.Whole(workdir.SequenceReport(folder), []byte(text+"\nTo repeat it:\n"+command+"\n"))
	}
	if err != nil {
		e.Spec.WarnOnce(fmt.Sprintf("a crash takes several inputs, which cannot be saved in %s: set SANSHIFT_UNREPEATED to a writable folder", e.Folders.Sequences))
		return
	}
	e.next.Explained[r.Signature()] = true
	if r.Leak && e.Spec.Settings.LeaksOnce && e.Reporter.IgnoreLeaks(r) {
		e.runner.LearnRules(r.Variant)
	}
	e.Spec.Warn(fmt.Sprintf("a crash takes %d inputs in a row: its report is %s, and this repeats it: %s", len(inputs), workdir.SequenceReport(folder), command))
}

// ReplayCommand repeats a saved sequence by hand.
func (e *Engine) ReplayCommand(folder string) string {
	words := []string{config.ReplayVariable + "=" + shell.Word(folder)}
	if options := e.Spec.Getenv("ASAN_OPTIONS"); options != "" {
		words = append(words, "ASAN_OPTIONS="+shell.Word(options+":symbolize=1:log_path=stderr"))
	}
	words = append(words, e.OtherOptions()...)
	program, _ := filepath.Abs(e.Spec.Argv[0])
	words = append(words, shell.Word(program))
	for _, arg := range e.Spec.Argv[1:] {
		if e.config.InputPath != "" {
			arg = strings.ReplaceAll(arg, e.config.InputPath, "@@"+filepath.Ext(filepath.Base(e.config.InputPath)[1:]))
		}
		words = append(words, shell.Word(arg))
	}
	return strings.Join(words, " ")
}

// OtherOptions are the words that give a command this engine's LSAN_OPTIONS, UBSAN_OPTIONS and SANSHIFT_BOUNDS, where those matter.
func (e *Engine) OtherOptions() (words []string) {
	if e.Spec.Settings.SkipsBounds {
		words = append(words, config.VariableOf("bounds")+"=off")
	}
	if options := e.Spec.Getenv("LSAN_OPTIONS"); options != "" && e.Spec.LSan.On {
		words = append(words, "LSAN_OPTIONS="+shell.Word(options))
	}
	for _, variable := range runner.UndefinedFindings(&e.Spec.Bundle.Manifest, e.Spec.Getenv) {
		name, value, _ := strings.Cut(variable, "=")
		words = append(words, name+"="+shell.Word(value))
	}
	return words
}
