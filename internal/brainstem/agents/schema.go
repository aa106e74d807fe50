package agents

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"cyberbrain/internal/text"
)

// checkAgent says why a class cannot be offered to a model. One bad schema would
// make the model's server refuse every request.
func checkAgent(name, metadata any) error {
	word, _ := name.(string)
	if word == "" || len(word) > 128 || strings.Trim(word, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-") != "" {
		return fmt.Errorf("its name '%s' must be letters, digits, _ and - only", text.Clip(fmt.Sprint(name), 80))
	}
	fields, ok := metadata.(map[string]any)
	if !ok {
		return errors.New("its metadata must be a dict")
	}
	if description, has := fields["description"]; has && !is[string](description) {
		return errors.New("its description must be a string")
	}
	parameters, has := fields["parameters"]
	if !has {
		return nil
	}
	if schema, _ := parameters.(map[string]any); schema["type"] != "object" {
		return errors.New("its parameters must be a dict with the type 'object'")
	}
	return checkSchema("parameters", parameters)
}

func is[T any](value any) bool {
	_, ok := value.(T)
	return ok
}

func isStrings(value any) bool {
	list, ok := value.([]any)
	return ok && !slices.ContainsFunc(list, func(item any) bool { return !is[string](item) })
}

func checkSchema(at string, value any) error {
	schema, ok := value.(map[string]any)
	if !ok {
		return fmt.Errorf("%s must be a schema", at)
	}
	for _, key := range slices.Sorted(maps.Keys(schema)) {
		if err := checkKeyword(at+"."+key, key, schema[key]); err != nil {
			return err
		}
	}
	return nil
}

func checkKeyword(at, key string, value any) (err error) {
	require := func(ok bool, what string) {
		if !ok {
			err = fmt.Errorf("%s must be %s", at, what)
		}
	}
	list, _ := value.([]any)
	switch key {
	case "type":
		require(is[string](value) || isStrings(value) && len(list) > 0, "a string or a list of strings")
	case "description":
		require(is[string](value), "a string")
	case "required":
		require(isStrings(value), "a list of strings")
	case "items", "not":
		err = checkSchema(at, value)
	case "additionalProperties":
		if !is[bool](value) {
			err = checkSchema(at, value)
		}
	case "properties":
		properties, ok := value.(map[string]any)
		require(ok, "a dict of schemas")
		for _, name := range slices.Sorted(maps.Keys(properties)) {
			err = cmp.Or(err, checkSchema(at+"."+name, properties[name]))
		}
	case "allOf", "anyOf", "oneOf":
		require(len(list) > 0, "a list of schemas")
		for i, item := range list {
			err = cmp.Or(err, checkSchema(fmt.Sprintf("%s[%d]", at, i), item))
		}
	}
	return err
}
