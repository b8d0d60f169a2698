package workdir

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/sanshift/sanshift/internal/workdir/corpus"
)

// The names in a home that afl-fuzz has chosen. libFuzzer's home has the same, where they apply.
const (
	queueName = "queue"
	// afl-fuzz moves its queue here while it resumes, and may be killed then.
	resumingName = "_resume"
	// spareName is ours. It has a second link to each queued input while afl-fuzz resumes.
	spareName   = ".spare-queue"
	statsName   = "fuzzer_stats"
	crashesName = "crashes"
	hangsName   = "hangs"
	// libFuzzerMark is the file by which libFuzzer's home is known.
	libFuzzerMark = ".campaign"
)

// Home is the path of one fuzzer's folder, with its queue, its crashes and its hangs.
type Home string

func (h Home) path(names ...string) string { return Campaign(h).path(names...) }

// exists goes by any file that only a fuzzer writes, since a kill or the user may have removed the others.
func (h Home) exists() bool {
	signs := []string{"plot_data", statsName, "fuzzer_setup", resumingName, filepath.Join(queueName, ".state"), libFuzzerMark}
	return slices.ContainsFunc(signs, func(name string) bool { return exists(h.path(name)) })
}

func (h Home) isLibFuzzers() bool { return exists(h.path(libFuzzerMark)) }

// Campaign is the folder that holds it.
func (h Home) Campaign() Campaign {
	path := absolute(string(h))
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		path = resolved
	}
	return Campaign(filepath.Dir(path))
}

// Queue is the folder of the inputs that the fuzzer has kept.
func (h Home) Queue() string { return h.path(queueName) }

// Inputs lists those, wherever a kill has left them.
func (h Home) Inputs() []corpus.File {
	return slices.Concat(filesIn(h.Queue()), filesIn(h.path(resumingName)))
}

// HasFuzzedSince goes by a file that afl-fuzz first writes when it has run its seeds.
func (h Home) HasFuzzedSince(since time.Time) bool {
	stats, err := os.Stat(h.path(statsName))
	return err == nil && stats.ModTime().After(since)
}

// Stats gives what afl-fuzz has last said of itself, by key. It is empty if that has said nothing.
func (h Home) Stats() map[string]string {
	text, _ := os.ReadFile(h.path(statsName))
	stats := map[string]string{}
	for line := range strings.Lines(string(text)) {
		key, value, _ := strings.Cut(line, ":")
		stats[strings.TrimSpace(key)] = strings.TrimSpace(value)
	}
	return stats
}

// commandLine is the program and its arguments, as afl-fuzz has noted them.
func (h Home) commandLine() []string {
	text, _ := os.ReadFile(h.path("cmdline"))
	if lines, isWhole := strings.CutSuffix(string(text), "\n"); isWhole {
		return strings.Split(lines, "\n")
	}
	return nil
}
