package changes

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// setting is a line of a git config file. One that is not plainly a key and a
// value has no key, so it is never mistaken for a harmless one.
type setting struct {
	// key is "section.name", or "section.*.name" under a subsection.
	key, subsection, value string
}

type gitPatterns struct{ header, assignment, harmless, helper *regexp.Regexp }

var git = sync.OnceValue(func() gitPatterns {
	return gitPatterns{
		header:     regexp.MustCompile(`^\[([A-Za-z0-9-]+)(?: "([^"\\\x00-\x1f]*)")?\]$`),
		assignment: regexp.MustCompile(`^([A-Za-z][A-Za-z0-9-]*)[ \t]*(?:=[ \t]*([^\\\x00-\x08\x0a-\x1f]*))?$`),
		// What init, clone, remote and branch write.
		harmless: regexp.MustCompile(`^(core\.(repositoryformatversion|filemode|bare|logallrefupdates|ignorecase|precomposeunicode|symlinks|sparsecheckout(cone)?)` +
			`|extensions\.(objectformat|refstorage|partialclone|worktreeconfig)|index\.sparse|submodule\.(active|\*\.(url|active))` +
			`|remote\.\*\.(url|pushurl|fetch|mirror|tagopt|promisor|partialclonefilter)|branch\.\*\.(remote|merge|rebase|description))$`),
		// Such a URL names a program to run, or passes for an option.
		helper: regexp.MustCompile(`^(-|[^/\[]*::|[^/]*://-)`),
	}
})

func parseGitConfig(content []byte) (settings []setting) {
	var section, subsection, continued string
	for line := range strings.Lines(string(content)) {
		line = continued + strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r")
		if continued = ""; strings.HasSuffix(line, `\`) {
			continued = line + "\n"
			continue
		}
		line = strings.Trim(line, " \t")
		if line == "" || strings.ContainsAny(line[:1], "#;") && !strings.Contains(line, "\n") {
			continue
		}
		if match := git().header.FindStringSubmatch(line); match != nil {
			if section, subsection = strings.ToLower(match[1]), match[2]; strings.Contains(line, `"`) {
				section += ".*"
			}
		} else if match := git().assignment.FindStringSubmatch(line); match != nil {
			settings = append(settings, setting{section + "." + strings.ToLower(match[1]), subsection, match[2]})
		} else if settings = append(settings, setting{"", section + subsection, line}); strings.Contains(line, "[") {
			section = "?" + line // it may have started a section that we cannot name
		}
	}
	if continued != "" {
		settings = append(settings, setting{value: continued})
	}
	return settings
}

func (s setting) plainValue() string { return strings.ReplaceAll(s.value, `"`, "") }

// namesFiles reports whether the setting makes git run, or read settings from, other files.
func (s setting) namesFiles() bool {
	return s.key == "core.hookspath" || s.key == "include.path" || s.key == "includeif.*.path"
}

// target is the path that such a setting of a config in gitDir names.
func (s setting) target(gitDir string) string {
	if s.key == "core.hookspath" {
		gitDir = path.Dir(gitDir)
	}
	return join(gitDir, s.plainValue())
}

// isHarmless is false if the setting could make git run a program, or write outside the workspace.
func (s setting) isHarmless(gitDir string) bool {
	if s.key == "core.worktree" {
		return strings.Contains(gitDir, ".git/modules/") && isSubmoduleTree(gitDir, s.plainValue())
	}
	return git().harmless.MatchString(s.key) && !git().helper.MatchString(strings.TrimSpace(s.plainValue()))
}

func riskySettings(content []byte, gitDir string) []setting {
	return slices.DeleteFunc(parseGitConfig(content), func(s setting) bool { return s.isHarmless(gitDir) })
}

// harmlessConfig writes a config anew from its harmless settings.
func harmlessConfig(content []byte, gitDir string) (clean []byte) {
	last := ""
	for _, s := range parseGitConfig(content) {
		if !s.isHarmless(gitDir) {
			continue
		}
		header := strings.Replace("["+s.key[:strings.LastIndex(s.key, ".")]+"]\n", ".*", ` "`+s.subsection+`"`, 1)
		if header != last {
			clean, last = append(clean, header...), header
		}
		clean = fmt.Appendf(clean, "\t%s = %s\n", s.key[strings.LastIndex(s.key, ".")+1:], cmp.Or(s.value, "true"))
	}
	return clean
}

// isSubmoduleTree reports whether a worktree is where clone puts a submodule's: at
// the path that its git folder is named after.
func isSubmoduleTree(gitDir, worktree string) bool {
	top, name, _ := strings.Cut(gitDir, ".git/modules/")
	return path.Clean(worktree) == worktree && strings.HasPrefix(worktree, "../") && path.Join(gitDir, worktree) == top+strings.ReplaceAll(name, "/modules/", "/")
}
