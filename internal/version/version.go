// Package version says which build this is.
package version

// Number is the release that this source leads up to.
const Number = "0.1.0"

// commit is set by the Makefile.
var commit string

// String is the version, with the commit if the build recorded one.
func String() string {
	if commit == "" {
		return Number
	}
	return Number + " (commit " + commit + ")"
}
