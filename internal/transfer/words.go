package transfer

import (
	"regexp"
	"slices"
	"strings"

	"github.com/fanline/fanline/internal/graph"
	"github.com/fanline/fanline/internal/transfer/tabular"
)

// closing lists the words that withhold a row, in a name or in a value.
const closing = "private|privately|direct|dm|pm|whisper|secret|confidential|internal|protected|restricted|limited|unlisted|hidden|invisible|" +
	"draft|unpublished|scheduled|embargo(ed)?|pending|awaiting|unapproved|unconfirmed|request(ed)?|invited|rejected|declined|denied|" +
	"deleted?|discarded|destroyed|removed|trash(ed)?|purged|archived|revoked|cancell?ed|withdrawn|expired|ended|inactive|disabled|deactivated|" +
	"suspended|(shadow)?banned|quarantined|spam|circles?|mutuals|paywall(ed)?|un(follow|subscribe|mute|block)(e?d)?"

// These match the words of a name, as wordsOf spells them.
var (
	closingName = anyWord(closing + "|only|hide|close friends|acl|(visible|shared|allowed) (to|for|with|users?|ids?)")
	openingName = anyWord("public|publish(ed)?|posted|visible|listed|accepted|approved|confirmed|active|enabled")
	unclearName = anyWord("approval|moderation")
	negatedName = anyWord("not|non|no|never|un|needs?|requires?")
	otherEdge   = anyWord("block(ed|ing)?|mut(e|ed|ing)")
	// A name with one of these is about something other than the row, as hide_notifications is.
	asideName = anyWord("count|num|total|metrics|ur[li]|email|notif[a-z]*|comments|replies|likes|boosts|reblogs|retweets|" +
		"last active|(request|internal|public) id")
	// Flags and times with one of these differ between rows without restricting any.
	harmlessName = anyWord("created?|inserted|updated?|modified|edit(ed)?|changed|imported|indexed|fetched|synced|processed|last|seen|read|viewed|" +
		"since|added|joined|followed|follows|following|blocked|muted|sensitive|nsfw|spoiler|lang(uages?)?|pinned|sticky|featured|verified|bot|" +
		"favou?rited?|liked|starred|bookmarked|reblog(ged)?|retweet(ed)?|repost(ed)?|boosted|reply|quoted?|truncated|local|mutual|reciprocal|" +
		"media|images?|photos?|videos?|links?|poll|attachments?|html|markdown|title|name")
	// What is nested under one of these describes an attachment, and not the row.
	attachmentName = anyWord("media|attachments?|images?|card|poll|(hash)?tags?|mentions|emojis|entities|location|geo|place|address")
	kindName       = anyWord("[a-z]*type|kind|mode|level|class|stage")
	targetKindName = whole("(target|followable|followee|followed) (type|kind)")
	timeName       = regexp.MustCompile(` (at|on|date|time)$`)
	questionName   = regexp.MustCompile(`^(is|has|was|can) `)
)

// These match one word of a value.
var (
	closingWord = whole(closing + "|followers|friends|only")
	userWord    = regexp.MustCompile(`(?i)(user|account|member|profile|person)s?$`)
	fillerWord  = whole("message|msg|post|note|chat|status|follow|follower|friend|members|subscribers|close|me|soft|" +
		"review|approval|moderation|user|admin|moderator|by|for|to|in|is")
)

func anyWord(pattern string) *regexp.Regexp { return regexp.MustCompile(`\b(` + pattern + `)\b`) }

var wordPattern = regexp.MustCompile(`\p{Lu}?\p{Ll}+|\p{Lu}+|\pL+|\d+`)

// wordsOf cuts isDirectMessage and is_direct_message alike into words in lower case.
func wordsOf(text string) []string {
	words := wordPattern.FindAllString(text, -1)
	for i, word := range words {
		words[i] = strings.ToLower(word)
	}
	return words
}

// nameHints are what the name of a column, or of a nested JSON member, says about its values.
type nameHints struct {
	role tabular.Role // among the restrictions, if the whole name is known

	// With both of these set the direction is unclear, and every value is in doubt.
	closes bool // any value but false or null may restrict the row
	opens  bool // false or null may restrict the row

	isHarmless, isAttachment, isKind, isTargetKind, isTime, isQuestion bool
}

func hintsOf(name string, rel graph.Relation) nameHints {
	words := strings.Join(wordsOf(name), " ")
	hints := nameHints{
		isHarmless:   harmlessName.MatchString(words) || asideName.MatchString(words),
		isAttachment: attachmentName.MatchString(words),
		isKind:       kindName.MatchString(words),
		isTargetKind: rel != graph.Relation{} && targetKindName.MatchString(words),
		isTime:       timeName.MatchString(words),
		isQuestion:   questionName.MatchString(words),
	}
	for _, f := range restrictions {
		if hints.role == tabular.Unknown && f.Names[0].MatchString(tabular.Fold(name)) {
			hints.role = f.Role
		}
	}
	if asideName.MatchString(words) {
		return hints
	}
	hints.closes, hints.opens = closingName.MatchString(words), openingName.MatchString(words)
	switch rel {
	case graph.Mutes:
		hints.opens = hints.opens || strings.HasSuffix(words, "muting")
	case graph.Blocks:
		hints.opens = hints.opens || strings.HasSuffix(words, "blocking")
	default:
		hints.closes = hints.closes || otherEdge.MatchString(words)
	}
	hasDirection := hints.closes || hints.opens
	if hasDirection && negatedName.MatchString(words) || !hasDirection && unclearName.MatchString(words) {
		hints.closes, hints.opens = true, true
	}
	return hints
}

// isUnknownFlagOn reports whether the cell is true, or a time, under a name not known to be harmless.
func (h nameHints) isUnknownFlagOn(cell tabular.Cell) bool {
	if h.isHarmless || cell.IsNull() {
		return false
	}
	switch strings.ToLower(cell.Value()) {
	case "true", "t", "yes", "y":
		return true
	case "1": // otherwise it may be a count
		return h.isQuestion
	}
	if !h.isTime {
		return false
	}
	on, err := flagOf(cell)
	return on || err != nil
}

// isClosedValue reports whether a value is a label such as private_message, as against a title or a
// user's name with such a word in it. In a column of kinds, one word is enough. foreign may be nil.
func isClosedValue(value string, isKind bool, foreign *regexp.Regexp) bool {
	const longestLabel = 40
	if value == "" || len(value) > longestLabel || value[0] >= '0' && value[0] <= '9' || value[0] == '{' || value[0] == '[' {
		return false
	}
	if folded := tabular.Fold(value); closedState.MatchString(folded) || foreign != nil && foreign.MatchString(folded) {
		return true
	}
	words := wordsOf(value)
	isOther := func(word string) bool { return !closingWord.MatchString(word) && !fillerWord.MatchString(word) }
	return slices.ContainsFunc(words, closingWord.MatchString) && (isKind || !slices.ContainsFunc(words, isOther))
}

var (
	// endMark matches what tells the two columns of an edge apart: watcher and watched, from_x and to_x, x1 and x2.
	endMark = regexp.MustCompile(`^(from|to|src|dst|dest|source|target|left|right) | (from|to|src|dst|dest|source|target|left|right|[012ab])$|(er|or|ee|ed|ing)s?\b`)
	// endNoun matches what people call an end of an edge, beyond the names that are understood.
	endNoun = whole("(idol|admirer|star|celebrity|influencer|supporter|patron|watcher|listener|viewer|observer|sender|receiver|recipient|" +
		"requester|addressee|owner|contact|actor|subject|object|parent|child|ego|alter|head|tail|left|right|origin|start|end|who|whom|" +
		"person|node|vertex|channel|page|artist|writer|producer|consumer)s?")
)

// looksLikeHeader reports whether the first of the rows, each given by its ids, seems to name two columns.
func looksLikeHeader(rows [][]string) bool {
	first, below := rows[0], rows[1:]
	if len(first) < 2 {
		return false
	}
	if endNoun.MatchString(tabular.Fold(first[0])) && endNoun.MatchString(tabular.Fold(first[1])) {
		return true
	}
	if !areFormsOfOneWord(first) || len(below) == 0 {
		return false
	}
	// user1,user2 is an edge above user3,user4.
	stem := stemOf(first[0])
	hasStem := func(id string) bool { return strings.HasPrefix(tabular.Fold(id), stem) }
	isNumbered := strings.ContainsAny(first[0], "012")
	return !isNumbered || !slices.ContainsFunc(below, func(row []string) bool {
		return areFormsOfOneWord(row) || slices.ContainsFunc(row, hasStem)
	})
}

func areFormsOfOneWord(ids []string) bool {
	return len(ids) == 2 && tabular.Fold(ids[0]) != tabular.Fold(ids[1]) && stemOf(ids[0]) != "" && stemOf(ids[0]) == stemOf(ids[1])
}

func stemOf(name string) string {
	return tabular.Fold(endMark.ReplaceAllString(strings.Join(wordsOf(name), " "), ""))
}
