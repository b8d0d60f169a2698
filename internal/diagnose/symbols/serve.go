package symbols

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"regexp"
	"strconv"
)

// ToolName is that of the program which a stock sanitizer asks. It goes by the name to choose the protocol.
const ToolName = "llvm-symbolizer"

var question = regexp.MustCompile(`^CODE "(.*)" (0x[0-9a-f]+)$`)

// Serve answers a stock sanitizer as that program would. It knows nothing of data.
func Serve(questions io.Reader, answers io.Writer) error {
	modules := map[string]*Module{}
	lines := bufio.NewScanner(questions)
	for lines.Scan() {
		answer := "??\n0 0\n"
		if asked := question.FindStringSubmatch(lines.Text()); asked != nil {
			if modules[asked[1]] == nil {
				modules[asked[1]] = Open(asked[1])
			}
			address, _ := strconv.ParseUint(asked[2], 0, 64) // too large a one is in no function either
			answer = ""
			for _, s := range modules[asked[1]].At(address) {
				answer += fmt.Sprintf("%s\n%s:%d:%d\n", cmp.Or(s.Function, "??"), cmp.Or(s.File, "??"), s.Line, s.Column)
			}
		}
		if _, err := fmt.Fprintln(answers, answer); err != nil {
			return err
		}
	}
	return lines.Err()
}
