package web

import (
	"html"
	"net/url"
	"slices"
	"strings"
	"sync"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/renderer"
	markup "github.com/yuin/goldmark/renderer/html"
	"github.com/yuin/goldmark/util"
)

// maxMarkdown bounds the parser's time, which is quadratic in the worst case.
const maxMarkdown = 64 << 10

var converter = sync.OnceValue(func() goldmark.Markdown {
	// Without its two parsers for HTML, a tag is ordinary text.
	without := func(all []util.PrioritizedValue, unwanted any) []util.PrioritizedValue {
		return slices.DeleteFunc(all, func(p util.PrioritizedValue) bool { return p.Value == unwanted })
	}
	return goldmark.New(
		goldmark.WithParser(parser.NewParser(
			parser.WithBlockParsers(without(parser.DefaultBlockParsers(), parser.NewHTMLBlockParser())...),
			parser.WithInlineParsers(without(parser.DefaultInlineParsers(), parser.NewRawHTMLParser())...),
			parser.WithParagraphTransformers(parser.DefaultParagraphTransformers()...))),
		goldmark.WithExtensions(extension.Linkify, extension.Strikethrough, extension.TaskList,
			extension.NewTable(extension.WithTableCellAlignMethod(extension.TableCellAlignAttribute))),
		goldmark.WithRendererOptions(markup.WithHardWraps(), renderer.WithNodeRenderers(util.Prioritized(links{}, 0))),
	)
})

// Markdown renders untrusted text as HTML that holds no script, style or image.
func Markdown(source string) string {
	var out strings.Builder
	if len(source) > maxMarkdown || converter().Convert([]byte(source), &out) != nil {
		return "<pre>" + html.EscapeString(source) + "</pre>"
	}
	return out.String()
}

// links renders links and images alike, as links that say where they lead.
type links struct{}

func (l links) RegisterFuncs(r renderer.NodeRendererFuncRegisterer) {
	for _, kind := range []ast.NodeKind{ast.KindLink, ast.KindImage, ast.KindAutoLink} {
		r.Register(kind, l.render)
	}
}

func (links) render(w util.BufWriter, source []byte, node ast.Node, entering bool) (ast.WalkStatus, error) {
	var destination, label string
	switch n := node.(type) {
	case *ast.Link:
		destination = string(util.URLEscape(n.Destination, true))
	case *ast.Image:
		destination, label = string(util.URLEscape(n.Destination, true)), "Image: "
	case *ast.AutoLink:
		destination, label = string(util.URLEscape(n.URL(source), false)), string(n.Label(source))
	}
	start, end := "", ""
	if u, err := url.Parse(destination); err == nil && (u.Scheme == "https" || u.Scheme == "http" || u.Scheme == "mailto") {
		address := html.EscapeString(destination)
		start, end = `<a href="`+address+`" title="`+address+`" target="_blank" rel="noopener noreferrer">`, "</a>"
	}
	if entering {
		end = start + html.EscapeString(label)
	}
	_, err := w.WriteString(end)
	return ast.WalkContinue, err
}
