// Command bench measures sanshift beside AFL++'s plain and ASan builds, and
// prints Markdown tables. Run it from the repository's root, on an idle machine.
package main

import (
	"cmp"
	"flag"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

type bench struct {
	folder, chart, plot   string
	seconds, runs, trials int
	programs              map[string]string
	// only, sides and parts are the lists that the flags give.
	only, sides, parts string
	extra              []target
	// earlier is the folder of another build's commands.
	earlier string
	// describer is the build from which a recipe's arguments and seeds are taken.
	describer build
}

func listed(list, name string) bool {
	return list == "" || slices.Contains(strings.Split(list, ","), name)
}

func main() {
	cache, _ := os.UserCacheDir()
	b := &bench{programs: map[string]string{}, describer: plainBuild}
	flag.StringVar(&b.folder, "folder", filepath.Join(cache, "sanshift-bench"), "where builds and campaigns are kept")
	flag.IntVar(&b.seconds, "seconds", 10, "the length of a campaign")
	flag.IntVar(&b.runs, "runs", 3, "rounds of each measurement; findings take at least 5")
	flag.IntVar(&b.trials, "trials", 10, "campaigns of each side in the part bugs")
	flag.StringVar(&b.only, "targets", "", "only these targets, with commas between")
	flag.StringVar(&b.sides, "sides", "", "only these sides, besides the peers")
	flag.StringVar(&b.chart, "chart", "", "an SVG file to draw the campaigns in")
	flag.StringVar(&b.plot, "plot", "", "an SVG file to draw the real bugs in")
	flag.StringVar(&b.earlier, "earlier", "", "the absolute path of a folder with another build of the commands, for the part of that name")
	flag.Func("tool", "another of binutils' programs, with its arguments, such as 'readelf -a @@'", b.addTool)
	flag.Func("source", "another program: a folder of seeds, and then the compiler's arguments", b.addSource)
	flag.StringVar(&b.parts, "parts", "", "only these of campaigns, replay, gate, findings, growth, binary, arm, libfuzzer, rust, habits, tools, writers, servers, replies, long, crashes, known, tree, persistent, undefined, waiting, bugs and earlier; build only builds")
	flag.Parse()
	log.SetFlags(log.Ltime)

	err := os.MkdirAll(b.folder, 0o755)
	for _, part := range []struct {
		name string
		run  func() error
	}{
		{"build", b.buildAll}, {"campaigns", b.campaigns}, {"replay", b.replays}, {"gate", b.gates},
		{"findings", b.findings}, {"growth", b.growth}, {"binary", b.binaries}, {"arm", b.onARM}, {"libfuzzer", b.libFuzzer}, {"rust", b.rust}, {"habits", b.habits},
		{"tools", b.tools}, {"writers", b.writers}, {"servers", b.servers}, {"replies", b.replies}, {"long", b.longRuns}, {"crashes", b.crashes}, {"known", b.known}, {"tree", b.tree}, {"persistent", b.persistent}, {"undefined", b.undefined}, {"waiting", b.waiting},
		{"bugs", b.realBugs}, {"earlier", b.against},
	} {
		if err == nil && listed(b.parts, part.name) {
			err = part.run()
		}
	}
	if err != nil {
		log.Fatal(err)
	}
}

// choose leaves out the targets that were not asked for.
func (b *bench) choose(all ...target) []target {
	return slices.DeleteFunc(slices.Clone(all), func(t target) bool { return !listed(b.only, t.name) })
}

func (b *bench) chooseSides(all ...side) []side {
	return slices.DeleteFunc(all, func(s side) bool { return s.isOurs() && !listed(b.sides, s.name) })
}

func (b *bench) buildAll() error {
	for _, t := range b.choose(slices.Concat(targets, b.extra, plantedTargets, growingTargets)...) {
		for _, s := range append(campaignPeers(), defaultSide) {
			if _, err := b.program(t, *cmp.Or(s.sanitizer, &s.build)); err != nil {
				return err
			}
		}
	}
	return nil
}
