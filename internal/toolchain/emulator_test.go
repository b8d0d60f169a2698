package toolchain

import (
	"strings"
	"testing"
)

func TestEachQEMUGetsAnInterfaceThatItAccepts(t *testing.T) {
	for release, want := range map[string]uint32{"7.2.22 (Debian 1:7.2+dfsg-7)": 1, "8.2.2": 1, "9.0.0": 2, "10.0.13": 2, "11.0.1": 2, "11.1.4": 7, "12.0.0": 7} {
		q, err := readEmulator("qemu", "x86_64", "a wrapper's line\nqemu-x86_64 version "+release+"\nCopyright\n")
		if err != nil || q.PluginInterface() != want || q.Untried() != (release == "12.0.0") {
			t.Errorf("%s: got %v, interface %d, untried %v, error %v", release, q, q.PluginInterface(), q.Untried(), err)
		}
	}
}

func TestAnUnfitQEMUIsRefusedWithItsCause(t *testing.T) {
	for answer, cause := range map[string]string{
		"qemu: unknown option 'plugin'\n":                  "built without plugins",
		"qemu-x86_64 version 6.2.0\n":                      "release 6.2, is older than 7.2",
		"qemu-aarch64 version 9.2.2\n":                     "emulates aarch64",
		"QEMU emulator version 10.0.2\n":                   "does not answer as qemu-x86_64",
		"error while loading shared libraries: libglib\nx": "libglib",
		"": "does not answer",
	} {
		_, err := readEmulator("qemu", "x86_64", answer)
		if err == nil || !strings.Contains(err.Error(), cause) || !strings.Contains(err.Error(), EmulatorVariable) || strings.Contains(err.Error(), "\n") {
			t.Errorf("%q: got %v", answer, err)
		}
	}
}
