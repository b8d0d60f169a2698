package config

import (
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"unicode/utf16"
)

func loadFile(t *testing.T, name, content string) (Settings, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
		t.Fatal(err)
	}
	t.Setenv("SANSHIFT_CONFIG", path)
	return Load(nil)
}

func asUTF16(text string) string {
	encoded := []byte{0xff, 0xfe}
	for _, unit := range utf16.Encode([]rune(text)) {
		encoded = append(encoded, byte(unit), byte(unit>>8))
	}
	return string(encoded)
}

func TestFilesReadAsPeopleSaveThem(t *testing.T) {
	want := Settings{Files: Auto, WriteLimitMB: 256, Store: "rbtree", Reset: Auto, Gate: "off", Policy: "measured", SampleEvery: 2000000, RSSLimitMB: 2560, GateAudit: 0.5, TimeoutMs: 1000, MaxInputBytes: 1 << 20}
	for name, clean := range map[string]string{
		"a.yaml": "version: 1\nstore: rbtree\ngate: off\nsample_every: 2000000\ngate_audit: 0.5\n",
		"a.TOML": "store = 'rbtree'\nsample_every = 2000000\ngate_audit = 0.5\n",
		"a.json": "{\n\"store\": \"rbtree\",\n\"sample_every\": 2000000, \"gate_audit\": \"0.5%\"\n}\n",
	} {
		for _, content := range []string{clean, strings.ReplaceAll(clean, "\n", "\r\n"), "\ufeff" + clean, strings.ToUpper(clean), asUTF16(clean)} {
			if got, err := loadFile(t, name, content); !reflect.DeepEqual(got, want) || err != nil {
				t.Errorf("%q: got %+v, %v", content, got, err)
			}
		}
	}
}

func TestValuesStayAsTheyWereTyped(t *testing.T) {
	for name, content := range map[string]string{
		"a.yaml": "---\ntoken: 0123456\ntrace: 2026-12-25\nsample_every: 1_000\nlisten:\n---\n",
		"a.toml": "token = '0123456'\ntrace = 2026-12-25\nsample_every = 1_000\n",
		"a.json": `{"token": "0123456", "trace": "2026-12-25", "sample_every": 1e3, "listen": null}`,
	} {
		if got, err := loadFile(t, name, content); got.Token != "0123456" || got.Trace != "2026-12-25" || got.SampleEvery != 1000 || got.Listen != "" {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
	}
}

func TestGivenBeatsVariableBeatsFile(t *testing.T) {
	t.Setenv("SANSHIFT_RESET", "fork")
	t.Setenv("SANSHIFT_GATE", "counts")
	if _, err := loadFile(t, "a.yml", "store: token\nreset: rewind\ngate: pattern\noracles: [undefined, memory]\n"); err != nil {
		t.Fatal(err)
	}
	if got, err := Load(map[string]string{"gate": "coverage"}); got.Store != "token" || got.Reset != "fork" || got.Gate != "coverage" {
		t.Errorf("got %+v, %v", got, err)
	}
	if got, err := Oracles(); got != "undefined,memory" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestMistakesAreNamed(t *testing.T) {
	for _, c := range [][3]string{
		{"a.yaml", "stroe: token", `"stroe" is no setting: choose from store, reset`},
		{"a.yaml", "store: tree", `a.yaml: store is "tree": choose from auto, rbtree, minshadow`},
		{"a.yaml", "sample_every: 1,000", "give a whole number"},
		{"a.yaml", "sample_every: 0", "give a whole number from 1"},
		{"a.yaml", "gate_audit: 0,5", "such as 0.5"},
		{"a.yaml", "heap_gib: 2", "auto, 1, 4, 8, 16"},
		{"a.yaml", "version: 2", "update sanshift"},
		{"a.yaml", "store: rbtree\n---\nstore: token", "line 2: a second document"},
		{"a.yaml", "---\n---\nstore: token", "line 2: a second document"},
		{"a.yaml", "store: rbtree\n---\na: b: c", "second document: yaml: line 3"},
		{"a.yaml", "store: rbtree\nStore: token", `line 2: "Store" is set on line 1`},
		{"a.toml", "STORE = 'rbtree'\nstore = 'token'", `line 2: "store" is set on line 1`},
		{"a.json", "{\"store\": \"rbtree\",\n\"store\": null}", `line 2: "store" is set on line 1`},
		{"a.json", `{"Store": "rbtree", "store": "asan"}`, `line 1: "store" is set on line 1`},
		{"a.json", "{", "mend its JSON"},
		{"a.toml", "store = 'rbtree'\nstore = 'token'", `line 2: "store" is set on line 1`},
		{"a.yaml", "store: rbtree\nreset: fork: x\n", "line 2"},
		{"a.yaml", "reset: fork: x\n", "line 1"},
		{"a.json", "{\n\"store\": \"rbtree\",\n}", "line 3"},
		{"a.toml", "store = 'rbtree'\nreset = fork\n", "line 2"},
		{"a.toml", "store = 'rbtree'\nreset =", "line 2"},
		{"a.yaml", strings.Repeat("store: rbtree\n", 5000), `line 2: "store" is set on line 1`},
		{"a.toml", "store" + strings.Repeat(".a", 30_000) + " = 1", "line 1: store holds a table"},
		{"a.yaml", "store: [rbtree, token]", "store is a list"},
		{"a.yaml", "later: 1\nversion: 2", "update sanshift"},
		{"a.ini", "", "end its name in .yaml"},
		{"a.yaml", strings.Repeat("#", 2<<20), "larger than 1 MiB"},
	} {
		if _, err := loadFile(t, c[0], c[1]); err == nil || !strings.Contains(err.Error(), c[2]) || strings.Contains(err.Error(), "\n") {
			t.Errorf("%.40q: got %v", c[1], err)
		}
	}
}

func TestASanOptions(t *testing.T) {
	got, err := ParseASan("exitcode=3:symbolize=0", "exitcode=4, verbosity=1 log_path='a b:c'\tdetect_leaks=True:max_allocation_size_mb=99999")
	if err != nil || got.Int("exitcode") != 4 || got.On("symbolize") || got["log_path"] != "a b:c" || got.Lifetimes() != "detect_leaks" ||
		got.Int("max_allocation_size_mb") != 16384 || !slices.Equal(got.Ignored(), []string{"verbosity"}) {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestTheReferenceListsEverySetting(t *testing.T) {
	page, err := os.ReadFile("../../docs/settings.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, key := range Keys {
		if row := "| `" + prefix + strings.ToUpper(key.Name) + "` | " + strings.Replace("`"+key.Default+"`", "``", "", 1); !strings.Contains(string(page), row) {
			t.Errorf("no row begins with %s", row)
		}
	}
	for name := range asanDefaults {
		if !strings.Contains(string(page), "`"+name+"`") {
			t.Errorf("%s is missing", name)
		}
	}
}

func TestLSanOptionsCannotTurnTheSearchOn(t *testing.T) {
	off, _ := ParseASan()
	on, _ := ParseASan(WithOption("detect_leaks=0:exitcode=3", DetectLeaks, true))
	if l, err := ParseLSan(off, "detect_leaks=1:max_leaks=many"); err != nil || l.On {
		t.Errorf("%+v, %v", l, err)
	}
	if l, err := ParseLSan(on, "use_stacks=0", "suppressions='a b':use_stacks=true"); err != nil || !l.On || l.ExitCode != 3 || l.Suppressions != "a b" || l.Roots&rootOptions["use_stacks"] == 0 {
		t.Errorf("%+v, %v", l, err)
	}
	if _, err := ParseLSan(on, "max_leaks=many"); err == nil {
		t.Error("a word is taken for a number")
	}
}

func TestAnOptionThatFindsMoreIsRecorded(t *testing.T) {
	if got := CheckOptions("strict_string_checks=1:symbolize=0:intercept_strlen=0"); got != "strict_string_checks=1:intercept_strlen=0" {
		t.Errorf("got %q", got)
	}
}
