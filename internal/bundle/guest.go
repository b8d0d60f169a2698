package bundle

import "github.com/sanshift/sanshift/internal/abi"

// Launcher is the name, among the libraries, of the empty program that QEMU runs in the place of a static one.
const Launcher = "sanshift-launcher"

// Guest describes a program without source. Addresses are as in its file.
type Guest struct {
	// Recipe is what the user has asked for, so that a stale bundle can be built again.
	Recipe Recipe `json:"recipe,omitzero"`
	// Root is the folder that holds the loader, unless that is the machine's own.
	Root string `json:"root,omitempty"`
	// Own are the program's functions whose places the runtime takes.
	Own []OwnFunction `json:"own,omitempty"`
	// Static is nil for a program that is linked dynamically.
	Static *Static `json:"static,omitempty"`
}

// Recipe holds the options of `sanshift build --binary`.
type Recipe struct {
	// Sysroot is the folder with the program's libraries. By default that is Debian's for its architecture.
	Sysroot string `json:"sysroot,omitempty"`
	// Harness lists the sources of a LLVMFuzzerTestOneInput, for a library. Flags are for the compiler, which runs in Folder.
	Harness []string `json:"harness,omitempty"`
	Flags   []string `json:"flags,omitempty"`
	Folder  string   `json:"folder,omitempty"`
}

// OwnFunction is as abi.OwnFunction.
type OwnFunction struct {
	Name    string `json:"name"`
	Address uint64 `json:"address"`
	Room    uint64 `json:"room"`
	Chooses bool   `json:"chooses,omitempty"`
}

// Static describes a static program.
type Static struct {
	// Bias is how far from its addresses it is loaded.
	Bias uint64 `json:"bias,omitempty"`
	Main uint64 `json:"main,omitempty"`
	// Libc is its code that reads ahead, in order.
	Libc []abi.Span `json:"libc,omitempty"`
}

func (g *Guest) fits() bool {
	return len(g.Own) <= abi.MaxOwnFunctions && (g.Static == nil || len(g.Static.Libc) < abi.MaxLibcSpans)
}
