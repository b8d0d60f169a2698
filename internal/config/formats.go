package config

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"
	"go.yaml.in/yaml/v3"
)

// Each format is read through its parser's syntax tree, which keeps values as they were typed and builds no nested maps.

// Value is what a file gives a key.
type Value struct {
	Items  []string
	IsList bool
}

// fileKey is a key of a file. Its value has no items if it is null.
type fileKey struct {
	Value
	key  string
	line int
	// nested is set if the value is neither text nor a list of that.
	nested bool
}

// A reader hands over the entries in their order, and stops at the first error.
type keyReader func(text []byte, take func(fileKey) error) error

var readers = map[string]keyReader{"yaml": readYAML, "yml": readYAML, "toml": readTOML, "json": readJSON}

var writers = map[string]func(any) ([]byte, error){
	"yaml": yaml.Marshal, "yml": yaml.Marshal, "toml": toml.Marshal,
	"json": func(values any) ([]byte, error) { return json.MarshalIndent(values, "", "  ") },
}

// syntaxError is a parser's own complaint.
type syntaxError struct{ error }

func lineAt(text []byte, offset int) int {
	return 1 + bytes.Count(text[:min(offset, len(text))], []byte("\n"))
}

func readYAML(text []byte, take func(fileKey) error) error {
	var document yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
		return nil
	} else if err != nil {
		return syntaxError{withYAMLLine(err)}
	}
	root := document.Content[0]
	if root.Tag != "!!null" && root.Kind != yaml.MappingNode {
		return syntaxError{fmt.Errorf("line %d: expected `key: value`", root.Line)}
	}
	for i := 0; i < len(root.Content); i += 2 {
		if err := take(yamlEntry(root.Content[i], root.Content[i+1])); err != nil {
			return err
		}
	}
	for {
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return syntaxError{fmt.Errorf("in a second document: %w", withYAMLLine(err))}
		} else if document.Content[0].Tag != "!!null" {
			return fmt.Errorf("line %d: a second document begins here: take out the ---, or keep one of the documents", document.Line)
		}
	}
}

// withYAMLLine adds the line that the parser leaves out, which is the first.
func withYAMLLine(err error) error {
	if bytes.Contains([]byte(err.Error()), []byte("line ")) {
		return err
	}
	return fmt.Errorf("line 1 or below: %w", err)
}

func yamlEntry(key, value *yaml.Node) fileKey {
	resolved := func(n *yaml.Node) *yaml.Node { return cmp.Or(n.Alias, n) }
	e, items := fileKey{key: key.Value, line: key.Line}, []*yaml.Node{value}
	if e.IsList = resolved(value).Kind == yaml.SequenceNode; e.IsList {
		items = resolved(value).Content
	}
	for _, item := range items {
		if item = resolved(item); item.Tag != "!!null" {
			e.Items, e.nested = append(e.Items, item.Value), e.nested || item.Kind != yaml.ScalarNode
		}
	}
	return e
}

func readTOML(text []byte, take func(fileKey) error) error {
	var parser unstable.Parser
	for parser.Reset(text); parser.NextExpression(); {
		expression := parser.Expression()
		key := expression.Key()
		key.Next()
		e := fileKey{key: string(key.Node().Data), line: lineAt(text, int(key.Node().Raw.Offset))}
		if e.nested = expression.Kind != unstable.KeyValue || key.Next(); !e.nested {
			e.addTOML(expression.Value())
		}
		if err := take(e); err != nil {
			return err
		}
	}
	if failure, ok := errors.AsType[*unstable.ParserError](parser.Error()); ok {
		// The highlight is a part of the text, unless it is at the very end.
		offset := len(text)
		if len(failure.Highlight) > 0 {
			offset = int(parser.Range(failure.Highlight).Offset)
		}
		return syntaxError{fmt.Errorf("line %d: %w", lineAt(text, offset), failure)}
	}
	return parser.Error()
}

func (e *fileKey) addTOML(value *unstable.Node) {
	switch {
	case value.Kind == unstable.Array && !e.IsList:
		e.IsList = true
		for items := value.Children(); items.Next(); {
			e.addTOML(items.Node())
		}
	case value.Kind == unstable.Array, value.Kind == unstable.InlineTable:
		e.nested = true
	default:
		e.Items = append(e.Items, string(value.Data))
	}
}

func readJSON(text []byte, take func(fileKey) error) error {
	if err := json.Unmarshal(text, new(json.RawMessage)); err != nil {
		failure, _ := errors.AsType[*json.SyntaxError](err) // a raw message can fail in no other way
		return syntaxError{fmt.Errorf("line %d: %w", lineAt(text, max(int(failure.Offset)-1, 0)), err)}
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	if first, _ := decoder.Token(); first != nil && first != json.Delim('{') {
		return syntaxError{errors.New(`line 1: expected {"key": value}`)}
	}
	for decoder.More() {
		key, _ := decoder.Token()
		e := fileKey{key: fmt.Sprint(key), line: lineAt(text, int(decoder.InputOffset()))}
		var value any
		if err := decoder.Decode(&value); err != nil {
			return err
		}
		items := []any{value}
		if list, isList := value.([]any); isList {
			items, e.IsList = list, true
		}
		for _, item := range items {
			switch item.(type) {
			case nil:
			case []any, map[string]any:
				e.nested = true
			default:
				e.Items = append(e.Items, fmt.Sprint(item))
			}
		}
		if err := take(e); err != nil {
			return err
		}
	}
	return nil
}
