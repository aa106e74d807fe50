package action

import (
	"encoding/json"
	"flag"
	"fmt"
	"reflect"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	m.Run()
}

// fill gives every field a random value, and returns the strings and numbers in it.
func fill(t *rapid.T, v reflect.Value) (leaves []reflect.Value) {
	switch v.Kind() {
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		return fill(t, v.Elem())
	case reflect.Struct:
		for i := range v.NumField() {
			leaves = append(leaves, fill(t, v.Field(i))...)
		}
		return leaves
	case reflect.Slice:
		if v.Type() != reflect.TypeFor[json.RawMessage]() {
			n := rapid.IntRange(1, 3).Draw(t, "length")
			v.Set(reflect.MakeSlice(v.Type(), n, n))
			for i := range n {
				leaves = append(leaves, fill(t, v.Index(i))...)
			}
			return leaves
		}
		v.SetBytes([]byte("1"))
	case reflect.String:
		v.SetString(rapid.String().Draw(t, "text"))
	case reflect.Int, reflect.Int64:
		v.SetInt(rapid.Int64Range(0, 1<<30).Draw(t, "number"))
	}
	return []reflect.Value{v}
}

func alter(v reflect.Value) {
	switch v.Kind() {
	case reflect.String:
		v.SetString(v.String() + " ")
	case reflect.Slice:
		v.SetBytes(strconv.AppendInt(v.Bytes(), 1, 10))
	case reflect.Uint8:
		v.SetUint(v.Uint() ^ 0x80)
	case reflect.Bool:
		v.SetBool(!v.Bool())
	default:
		v.SetInt(v.Int() + 1)
	}
}

func TestAnyChangeOfAFieldChangesTheDigest(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var r Request
		leaves := fill(t, reflect.ValueOf(&r).Elem())
		last, err := r.Seal()
		require.NoError(t, err)
		read, err := Unseal(last.Body)
		require.NoError(t, err)
		require.Equal(t, &r, read)
		for _, leaf := range leaves {
			alter(leaf)
			next, err := r.Seal()
			require.NoError(t, err)
			require.NotEqual(t, last.Digest, next.Digest)
			fields, err := Differences(last.Body, next.Body)
			require.NoError(t, err)
			require.Len(t, fields, 1)
			last = next
		}
	})
}

func TestAllTextInTheDigestIsShown(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var r Request
		for i, leaf := range fill(t, reflect.ValueOf(&r).Elem()) {
			if leaf.Kind() == reflect.String {
				leaf.SetString(fmt.Sprintf("field-%d-", i))
				require.Contains(t, fmt.Sprint(r.Describe()), leaf.String())
			}
		}
	})
}

func TestBytesThatJSONWouldBlurAreRefused(t *testing.T) {
	_, err := (&Request{Command: []string{"cat", "\xff"}}).Seal()
	assert.ErrorContains(t, err, "not UTF-8")
}

func TestHosts(t *testing.T) {
	for typed, want := range map[string]string{"Example.COM.": "example.com", "*.a.test:0080": "*.a.test:80", "[::FFFF:1.2.3.4]:80": "1.2.3.4:80", "[::1]:8": "[::1]:8", "::1": "::1"} {
		got, err := normalHost(typed)
		assert.NoError(t, err)
		assert.Equal(t, want, got)
	}
	for _, typed := range []string{"", "*", "*.", "a.*.test", "https://a.test", "a.test/x", "a.test:0", "a.test:65536", "a..test", "127.1", "0x7f000001", "u@a.test", "é.test", "\u212aa.test", "fe80::1%eth0"} {
		_, err := ParseHost(typed)
		assert.Error(t, err, typed)
	}
	for _, c := range []struct {
		pattern, target string
		covers          bool
	}{
		{"a.test", "a.test:443", true}, {"a.test", "a.test:22", false}, {"a.test:8", "a.test:80", false}, {"a.test", "b.a.test:80", false},
		{"*.a.test", "c.b.a.test:80", true}, {"*.a.test", "a.test:80", false}, {"*.a.test", "xa.test:80", false},
	} {
		pattern, _ := ParseHost(c.pattern)
		target, _ := ParseHost(c.target)
		assert.Equal(t, c.covers, pattern.Covers(target), c)
	}
}
