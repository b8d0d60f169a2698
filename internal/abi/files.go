package abi

// OwnOpen in the mode of an open lets it past the filter that watches for writes. The kernel ignores those bits.
const OwnOpen = 0x53530000

// PrivateFiles is how a template's processes have the parent undo what an input has done to files.
type PrivateFiles struct {
	// The parent sets these. With AlwaysAsk, files may change with no call to show for it, as through a mapping of the snapshot.
	AreOn, AlwaysAsk uint32
	// OpensFreely lets a rewinding child add OwnOpen to the open of any file that cannot be a coverage profile.
	OpensFreely uint32
	// The asker sets these two, and then rings. The parent puts its reply in the place of Ask.
	Changes FileChanges
	Ask     FilesAsk
}

// FileChanges is what a process knows of an input's changes to files.
type FileChanges uint32

// The degrees.
const (
	FilesUnchanged FileChanges = iota
	FilesChanged
	FilesUnknown // a mapping may have changed a file's content, and left its times alone
)

// FilesAsk is a request about files, or the reply to one.
type FilesAsk uint32

// The replies, and then the requests.
const (
	FilesYes FilesAsk = iota
	FilesNo
	FilesSave      // a late snapshot has been taken
	FilesCompare   // a round of a harness's loop is over: has it left the files as they were?
	FilesUndo      // a child is about to rewind
	FilesUndoChild // a child has ended, and its late snapshot with it
)

// Refusal is the first write that a rewinding child has seen fail because its files are private. The parent clears Error.
type Refusal struct {
	Error int32
	Path  [256]byte
}
