package changes

import (
	"path"
	"regexp"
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

// riskySettings returns the settings of a config in gitDir that could make git
// run a program, or write outside the workspace.
func riskySettings(content []byte, gitDir string) (risky []setting) {
	for _, s := range parseGitConfig(content) {
		switch value := s.plainValue(); {
		case git().harmless.MatchString(s.key) && !git().helper.MatchString(strings.TrimSpace(value)):
		case s.key == "core.worktree" && strings.Contains(gitDir, ".git/modules/") && isSubmoduleTree(gitDir, value):
		default:
			risky = append(risky, s)
		}
	}
	return risky
}

// isSubmoduleTree reports whether a worktree is where clone puts a submodule's: at
// the path that its git folder is named after.
func isSubmoduleTree(gitDir, worktree string) bool {
	top, name, _ := strings.Cut(gitDir, ".git/modules/")
	return path.Clean(worktree) == worktree && strings.HasPrefix(worktree, "../") && path.Join(gitDir, worktree) == top+strings.ReplaceAll(name, "/modules/", "/")
}
