// Package action holds the plain data in which the readers of languages say what a program does.
package action

// A Kind is a kind of action.
type Kind string

// The kinds of action.
const (
	Read       Kind = "read"    // reads the file Text
	Write      Kind = "write"   // writes the file Text
	DeleteTree Kind = "delete"  // deletes the folder Text with all in it
	Mention    Kind = "mention" // holds Text, which may be a path that it uses
	Fetch      Kind = "fetch"   // requests the URL Text
	Connect    Kind = "connect" // reaches a host that can't be told
	Shell      Kind = "shell"   // hands Text to a shell
	Exec       Kind = "exec"    // runs the program and arguments in Words
	RunInput   Kind = "input"   // hands its input to a shell
	Unread     Kind = "unread"  // does something that the reader can't follow
)

// An Action is one thing that a program does outside itself.
type Action struct {
	Kind  Kind
	Text  string
	Words []string
	// MoreWords is set where any number of unknown words follow Words.
	MoreWords bool
}

// A Task is a target of make or a recipe of just.
type Task struct {
	Name string
	// Needs run first. A task that several need is listed once.
	Needs []*Task
	// Commands are shell texts.
	Commands []string
}
