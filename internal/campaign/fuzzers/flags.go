package fuzzers

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/sanshift/sanshift/internal/frontend/libfuzzer"
)

// ownFlags would take from the campaign what it does itself.
var ownFlags = strings.Fields("artifact_prefix cleanse_crash exact_artifact_path fork jobs merge minimize_crash set_cover_merge verbosity workers")

// libFuzzerFlags makes libFuzzer's command line of afl-fuzz's options and the program's arguments. It also gives the harness's own.
func libFuzzerFlags(options, args []string) (flags, own []string, err error) {
	flags = []string{"-timeout=25", "-close_fd_mask=3", "-print_final_stats=1"}
	for ; len(options) > 0; options = options[2:] {
		switch options[0] {
		case "-x":
			flags = append(flags, "-dict="+options[1])
		case "-G":
			flags = append(flags, "-max_len="+options[1])
		case "-t":
			milliseconds, err := strconv.Atoi(strings.TrimSuffix(options[1], "+"))
			if err != nil || milliseconds <= 0 {
				return nil, nil, fmt.Errorf("-t is %q: give a number of milliseconds", options[1])
			}
			flags = append(flags, fmt.Sprint("-timeout=", (milliseconds+999)/1000))
		default:
			return nil, nil, fmt.Errorf("%s is afl-fuzz's own: leave it out, and give libFuzzer's flags after --", options[0])
		}
	}
	for _, arg := range args {
		name, _, _ := strings.Cut(strings.TrimPrefix(arg, "-"), "=")
		switch isFlag := libfuzzer.IsFlag(arg); {
		case arg == "@@": // libFuzzer hands the input over in memory
			continue
		case isFlag && slices.Contains(ownFlags, name):
			return nil, nil, fmt.Errorf("a campaign cannot have -%s: leave it out, or run the bundle itself with it; -j gives more instances", name)
		case !strings.HasPrefix(arg, "-"):
			return nil, nil, fmt.Errorf("libFuzzer would take %q for an input: give seeds with -i, and only flags after --", arg)
		case !isFlag:
			own = append(own, arg)
		}
		flags = append(flags, arg)
	}
	return flags, own, nil
}
