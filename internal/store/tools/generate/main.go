// Generate compiles a folder of tool files into the static tables of package tools.
package main

import (
	"bytes"
	"errors"
	"fmt"
	"go/format"
	"os"
	"reflect"
	"strings"

	"github.com/gatekeeper/gatekeeper/internal/store/tools/toolfile"
)

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(args []string) error {
	if len(args) != 2 {
		return errors.New("usage: generate FOLDER OUTPUT")
	}
	source, err := compile(args[0])
	if err != nil {
		return err
	}
	return os.WriteFile(args[1], source, 0o644)
}

func compile(folder string) ([]byte, error) {
	set, err := toolfile.ReadBuiltin(os.DirFS(folder))
	if err != nil {
		return nil, err
	}
	out := bytes.NewBufferString("// Code generated from policies/tools by `go generate`. DO NOT EDIT.\n\n")
	out.WriteString("package tools\n\nvar builtin = ")
	writeValue(out, reflect.ValueOf(*set), true)
	return format.Source(out.Bytes())
}

// writeValue writes a literal that needs no code at start-up.
// Each entry of a long list has a line, to keep diffs small.
func writeValue(out *bytes.Buffer, v reflect.Value, named bool) {
	if v.Kind() != reflect.Struct && v.Kind() != reflect.Slice {
		fmt.Fprintf(out, "%#v", v.Interface())
		return
	}
	if named {
		out.WriteString(strings.ReplaceAll(v.Type().String(), "tools.", ""))
	}
	var lineBreak string
	if len(fmt.Sprint(v.Interface())) > 70 {
		lineBreak = "\n"
	}
	out.WriteString("{" + lineBreak)
	if v.Kind() == reflect.Slice {
		for i := range v.Len() {
			writeValue(out, v.Index(i), false)
			out.WriteString("," + lineBreak)
		}
	} else {
		for i := range v.NumField() {
			if !v.Field(i).IsZero() {
				out.WriteString(v.Type().Field(i).Name + ": ")
				writeValue(out, v.Field(i), true)
				out.WriteString("," + lineBreak)
			}
		}
	}
	out.WriteString("}")
}
