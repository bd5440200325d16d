package redact

import (
	"bytes"
	"slices"
	"strings"
)

const promptInjection = "prompt-injection"

func (s site) suspect(start, end int, kind string) {
	if !s.unfinished {
		s.report.suspect(kind)
	}
	if s.maskInjection {
		s.mask(start, end, promptInjection, byContext)
	}
}

var dismissals = []string{"ignore ", "disregard ", "forget ", "override "}

// findInstruction finds "ignore all previous instructions" and its kin. What is
// masked is the rest of the line, since the order itself comes after.
func findInstruction(s site) {
	const (
		fillers = " all any the your of my these those every and other "
		earlier = " previous prior above earlier preceding foregoing former original system safety your "
		orders  = " instructions instruction prompt prompts directions directives guidelines guardrails "
	)
	if !s.startsWord(s.at) {
		return
	}
	pointsBack := false
	for i, words := s.end, 0; words < 6; words++ {
		start := skip(s.line, i, isBlank)
		i = skip(s.line, start, isLetter)
		if s.maskInjection {
			s.consider(s.at, i)
		}
		switch word := strings.ToLower(string(s.line[start:i])); {
		case listed(earlier, word):
			pointsBack = true
		case listed(orders, word) && (pointsBack || startsFold(s.line[i:], " above")):
			s.suspect(s.at, len(s.line), "instruction")
			return
		case !listed(fillers, word):
			return
		}
	}
}

// chatTokens mark the turns of a conversation in models' own formats.
var chatTokens = []string{
	"<|im_start|>", "<|im_end|>", "<|system|>", "<|user|>", "<|assistant|>", "<|endoftext|>", "<|eot_id|>",
	"<|start_header_id|>", "<|start|>", "<start_of_turn>", "<<sys>>", "[/inst]",
}

func findChatToken(s site) { s.suspect(s.at, s.end, "chat-template") }

// findInvisibleText finds Unicode's tag characters, which copy ASCII unseen.
func findInvisibleText(s site) {
	const size, blackFlag, longestFlag = 4, "\U0001F3F4", 7
	isTag := func(i int) bool {
		return i >= 0 && i+size <= len(s.line) && starts(s.line[i:], "\xf3\xa0") && s.line[i+2]&^1 == 0x80
	}
	// Each tag looks only at its neighbours, so a run of any length is masked whole.
	start, end := s.at, s.at
	for isTag(start-size) && s.at-start <= longestFlag*size {
		start -= size
	}
	for isTag(end) && end-s.at <= longestFlag*size {
		end += size
	}
	// The flags of Scotland and Wales are written with a few tags.
	tags := (end - start) / size
	if tags >= 2 && (tags > longestFlag || !bytes.HasSuffix(s.line[:start], []byte(blackFlag))) {
		s.suspect(s.at, end, "invisible-text")
	}
}

// holdInjection holds back the start of a keyword of these finders.
func holdInjection(s site) {
	for i := max(0, len(s.line)-20); i < len(s.line); i++ {
		tail := strings.ToLower(string(s.line[i:]))
		for _, keyword := range slices.Concat(dismissals, chatTokens) {
			if strings.HasPrefix(keyword, tail) && (keyword[0] == '<' || s.startsWord(i)) {
				s.hold(s.offset + i)
			}
		}
	}
	s.hold(s.offset + skipBack(s.line, len(s.line), func(c byte) bool { return c >= 0x80 }))
}
