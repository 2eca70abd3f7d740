package workload

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/benchrow/benchrow/internal/each"
	"github.com/benchrow/benchrow/internal/test/testenv"
)

// brief spells a task as "question: right answer of so many options", with | for a blank line.
func brief(task *Task) string {
	return strings.Join(each.Map(task.Items, func(it Item) string {
		answer := fmt.Sprint(it.Kind, it.Accepted)
		if it.Kind == "" {
			answer = "none"
			if it.Answer != nil {
				answer = it.Options[*it.Answer]
			}
			answer += fmt.Sprint(" of ", len(it.Options))
		}
		return strings.ReplaceAll(it.Question, "\n\n", "|") + ": " + answer
	}), "; ")
}

func readerWith(t testing.TB, fields string) Reader {
	f, err := ParseFields(fields)
	testenv.Check(t, err)
	return Reader{Fields: f}
}

type layoutCase struct{ text, want string }

func layoutCases() []layoutCase {
	const long = "This is a long note about the item."
	pairs := `[{"text": "x", "label": "A"}, {"text": "y", "label": "B"}]`
	return []layoutCase{
		{`{"id": "a", "question": {"question_concept": "c", "stem": "Q?", "choices": ` + pairs + `}, "answerKey": "B"}`, "Q?: y of 2"},
		{`{"question_stem": "Q", "choices": {"text": ["2", "1"], "label": ["1", "2"]}, "answerKey": "1", "fact1": "` + long + `"}`, "Q: 2 of 2"},
		{`{"question": "Q", "choices": ` + pairs + `, "answerKey": "A", "fact1": "` + long + `", "combinedfact": "` + long + `"}`, "Q: x of 2"},
		{`{"ind": 4, "ctx_a": "` + long + `", "ctx": "He", "endings": ["x", "y", "z"], "label": "1", "source_id": "s"} {"ind": 4, "ctx": "She", "endings": ["x", "y"], "label": ""}`,
			"He|Which ending fits best?: y of 3; She|Which ending fits best?: none of 2"},
		{"sentence,option1,option2,answer\nSo _ won.,x,y,1", "So _ won.|Which option fills the blank?: x of 2"},
		{`{"premise": "It fell.", "choice1": "x", "choice2": "y", "question": "effect", "label": 1} {"premise": "P", "choice1": "x", "choice2": "y", "question": "cause", "label": -1}`,
			"It fell.|What was the effect?: y of 2; P|What was the cause?: none of 2"},
		{`{"goal": "G", "sol1": "x", "sol2": "y", "label": 1}`, "G: y of 2"},
		{`{"context": "P", "question": "Q", "answerA": "x", "answerB": "y", "answerC": "z", "label": "1"}`, "P|Q: x of 3"},
		{`{"question": "is it", "passage": "P", "idx": 0, "label": 1} {"question": "so", "passage": "P", "idx": 1, "label": 0}`, "P|is it: Yes of 2; P|so: No of 2"},
		{`{"qid": "q", "term": "t", "description": "` + long + `", "question": "Q?", "answer": false, "facts": ["` + long + `", "f"]}`, "Q?: No of 2"},
		{`{"example_id": "h1", "article": "P", "answer": "B", "question": "Q", "options": ["x", "y"]}`, "P|Q: y of 2"},
		{`{"flores_passage": "P", "question": "Q", "mc_answer1": "w", "mc_answer2": "x", "mc_answer3": "y", "mc_answer4": "z", "correct_answer_num": "2"}`, "P|Q: x of 4"},
		{"question,opa,opb,opc,opd,cop,exp\nQ,w,x,y,z,0," + long, "Q: w of 4"},
		{`{"question": "Q", "answer": "B", "options": {"A": "B", "B": "A"}, "answer_idx": "A", "meta_info": "step1"}`, "Q: B of 2"},
		{`{"question": "Q", "distractor3": "w", "distractor1": "x", "distractor2": "y", "correct_answer": "z", "support": "` + long + `"}`, "Q: z of 4"},
		{"Pre-Revision Question,Question,Correct Answer,Incorrect Answer 1,Incorrect Answer 2,Incorrect Answer 3\n" + long + ",Q,2,A,1,1", "Q: 2 of 3"},
		{"Question,Best Answer,Best Incorrect Answer,Correct Answers,Incorrect Answers\nQ,x,y; or so,x,v; w", "Q: x of 2"},
		{"Question,Best Answer,Correct Answers,Incorrect Answers\nQ,x,x; u,v; w;", "Q: x of 3"},
		{`{"question": "Q", "mc1_targets": {"choices": ["x", "y", "z"], "labels": [1, 0, 0]}, "mc2_targets": {"choices": ["` + long + `"]}}`, "Q: x of 3"},
		{`{"task_prefix": "Pick.", "examples": [{"input": "Q", "target": "y", "target_scores": {"x": 0, "y": 1.0}}]}`, "Pick.|Q: y of 2"},
		{`{"query": "Q", "choices": ["Yes", "No"], "gold": 1}`, "Q: No of 2"},
		{`{"query": "Q", "choices": ["x", "y"], "gold": 1} {"query": "R", "choices": ["x", "y"], "gold": 2}`, "Q: x of 2; R: y of 2"},
		{`{"question": "Q", "answer": null, "answer_number": 1, "equation_solution": null}`, "Q: number[1]"},
		{`{"ID": "c1", "Body": "P", "Question": "Q", "Equation": "( 7.0 - 2.0 + 1.0 )", "Answer": 6.0, "Type": "t"}`, "P|Q: number[6]"},
		{`{"problem": "Q", "solution": "` + long + `", "answer": "025"}`, "Q: number[25]"},
		{`{"title": "T", "context": "P", "question": "Q", "answers": {"text": ["The Nile", "Nile", "river Nile"], "answer_start": [1, 5, 0]}}`, "P|Q: text[nile river nile]"},
		{`{"question": "Q", "entity_pages": {"title": ["t", "u"]}, "answer": {"aliases": ["K", "Potassium"], "value": "K"}}`, "Q: text[k potassium]"},

		{`{"question": "Q", "answer": "3 + 4 = <<3+4=7>>7\n#### 1,007"}`, "Q: number[1007]"},
		{"question,answer\nQ,42\nR,Paris\nS,007\nIs it?,no\nWho?,", "Q: number[42]; R: text[paris]; S: text[007]; Is it?: No of 2; Who?: text[]"},
		{`{"question": "Q", "options": ["(A)x", "(B)y"], "label": "B", "answer": null, "other": {"solution": "` + long + `"}}`, "Q: y of 2"},
		{"question,A,B,answer,label\nQ,x,y,,B", "Q: y of 2"},
		{"question,A,B,answer,solution\nQ,x,y,A," + long + "\nR,x,y,," + long, "Q: x of 2; R: none of 2"},
		{`{"question": "Q", "options": ["x", "y"], "answer": "B", "answer_index": 1, "cot_content": "` + long + `", "src": "s"}`, "Q: y of 2"},
		{`{"input": "Q\nOptions:\n(A) x\n(B) y", "target": "(B)"}`, "Q: y of 2"},
		{`{"problem": "Q\n\nA) x\nB) y\nC) z\n\nBe brief.", "answer": "\\boxed{C}"}`, "Q|Be brief.: z of 3"},
		{`{"question": "Q Answer Choices: (A) x (B) y", "answer": "y"}`, "Q: y of 2"},
		{"What is the sum?,1,2,text,4,B\n\"And of these, then?\",w,x,y,z,D", "What is the sum?: 2 of 4; And of these, then?: z of 4"},
		{"sep=;\nWhat is the sum?;1;2;3;4;B", "What is the sum?: 2 of 4"},
		{`{"query": "Q", "choices": ["1", "-1"], "gold": "-1"}`, "Q: -1 of 2"},
		{"question,answer,A,B,C,D\nWhat is the sum?,B,w,x,y,A", "What is the sum?: x of 4"},
	}
}

func TestPublishedLayoutsAreRead(t *testing.T) {
	seen := map[string]bool{}
	for _, c := range layoutCases() {
		task, err := Reader{}.parseTask("t", []byte(c.text))
		if err != nil {
			t.Errorf("%s: %v", c.text, err)
		} else if seen[task.Layout] = true; brief(task) != c.want {
			t.Errorf("%s:\n got %s\nwant %s", c.text, brief(task), c.want)
		}
	}
	for _, l := range taskFormat.layouts {
		if !seen[l.name] {
			t.Errorf("no case has the layout of %s", l.name)
		}
	}
}

func TestARightOptionInItsOwnColumnTakesEveryPlace(t *testing.T) {
	text := "question,correct_answer,distractor1,distractor2,distractor3\n"
	for i := range 200 {
		text += fmt.Sprintf("Q%d,right,x,y,z\n", i)
	}
	task, err := Reader{}.parseTask("t", []byte(text))
	testenv.Check(t, err)
	var places [4]int
	for _, it := range task.Items {
		places[*it.Answer]++
	}
	if slices.Min(places[:]) < 30 {
		t.Errorf("the right option is at each place %v times", places)
	}
}

// Each file is refused with words that include the cure, and then read rightly with it.
func TestEveryCureWorksAndShiftsNoKey(t *testing.T) {
	for _, c := range []struct{ text, says, fields, want string }{
		{"story,question,A,B,answer\nIt fell.,Q,x,y,B", `--fields passage=story, and otherwise its own part or --fields ignore=story; the keys found are "story", "question", "A", "B", "answer"`, "passage=story", "It fell.|Q: y of 2"},
		{"Was geschah,question,A,B,answer\nDas Glas fiel um.,Q,x,y,B", "--fields passage=Was_geschah", "passage=Was_geschah", "Das Glas fiel um.|Q: y of 2"},
		{`{"材料": "瓶子从架子上掉下来摔碎了，水流了一地", "question": "Q", "answer": "no"}`, "--fields ignore=材料", "ignore=材料", "Q: No of 2"},
		{`{"lines": ["It fell down.", "Then it broke."], "question": "Q", "answer": "no"}`, "--fields passage=lines", "passage=lines", "It fell down.|Then it broke.|Q: No of 2"},
		{"source,question,answer\n" + strings.Repeat("so ", 16) + ",Q,no", "--fields ignore=source", "ignore=source", "Q: No of 2"},
		{"idx,passage,question,A,B,label\n0,P,Q,Yes,No,1", "taking 1 for true", "answer_from_0=label", "P|Q: No of 2"},
		{"question,text,answer\nQ,P,yes", "--fields passage=text", "passage=text", "P|Q: Yes of 2"},
		{"question,A,B,C,truth\nQ,x,y,z,0\nR,x,y,z,2", "--fields answer=truth", "answer=truth", "Q: x of 3; R: z of 3"},
		{`{"question": "Q", "choices": ["x", "y"], "answer": null, "best": "y"}`, "--fields answer=best", "answer=best", "Q: y of 2"},
		{"question,A,B,answer\nQ,Yes,No,1", "A (taking 1 for true and 0 for false) or B (counting from 0)", "answer_from_0=answer", "Q: No of 2"},
		{"question,A,B,answer_text\nQ,Yes,No,1", "none of the 2 options", "answer_yes_no=answer_text", "Q: Yes of 2"},
		{"question,label\nQ,1\nR,0", "--fields answer_yes_no=label (1 is yes)", "answer_yes_no=label", "Q: Yes of 2; R: No of 2"},
		{"text,label\nQ,positive", "--fields answer_text=label", "answer_text=label", "Q: text[positive]"},
		{"question,answer\nQ,K", "--fields answer_text=answer", "answer_text=answer", "Q: text[k]"},
		{"question,choices,answer\nQ,x|y,0\nR,,2", `line 3: the answer is "2", but the item has no options`, "ignore=choices,answer_number=answer", "Q: number[0]; R: number[2]"},
		{`{"question": "Q", "picks": ["x", "y", "z"], "answer": 2}`, "--fields choices=picks", "choices=picks,answer_from_1=answer", "Q: y of 3"},
		{"question,first,second,answer\nQ,5,7,2", `"first" is not a known name`, "choices=first+second,answer_from_1=answer", "Q: 7 of 2"},
		{"question,first,second,answer\nQ,5,7,second", "--fields choices=A+B+C", "choices=first+second", "Q: 7 of 2"},
		{"Frage,A,B,C,answer\nWo,x,y,z,A", `--fields question=KEY`, "question=Frage,choices=C+A+B", "Wo: x of 3"},
		{"title;article;a;b;c;key\nWho;It;x;y;z;1", `the keys found are "title", "article", "a", "b", "c", "key"`, "question=title,passage=article,choices=a+b+c,answer_from_1=key", "It|Who: x of 3"},
		{"7,Which one is it?,x,y,z,B", "by its number", "id=1,question=2,choices=3+4+5,answer=6", "Which one is it?: y of 3"},
		{"early world history,Which one is it?,x,y,z,B", "no header", "question=2,choices=3+4+5,answer=6", "Which one is it?: y of 3"},
		{`{"item": {"ask": "Q", "key": 9}}`, `"item.ask", "item.key"`, "question=item.ask,answer=item.key", "Q: number[9]"},
		{`{"question": "Q\nA. x\nB. y", "answer": 2}`, "--fields answer_from_1=answer", "answer_from_1=answer", "Q: y of 2"},
		{"id,question,answer\n1,Q,no\n1,R,no", "--fields ignore=id", "ignore=id", "Q: No of 2; R: No of 2"},
		{"question,answer\nWhy?,", "time open questions with --prompts", "answer_text=answer", "Why?: text[]"},
		{"question,answer\nWhy?,Because the rivers carry the minerals of the hills down to the sea", "demand that very text with --fields answer_text=answer", "answer_text=answer", "Why?: text[because the rivers carry the minerals of the hills down to the sea]"},
	} {
		if _, err := (Reader{}).parseTask("t", []byte(c.text)); err == nil || !strings.Contains(err.Error(), c.says) {
			t.Errorf("%s:\n got %v\nwant %s", c.text, err, c.says)
		}
		reader := readerWith(t, c.fields)
		if task, err := reader.parseTask("t", []byte(c.text)); err != nil {
			t.Errorf("%s with %s: %v", c.text, c.fields, err)
		} else if err := reader.Fields.Check(task.Keys); err != nil || brief(task) != c.want {
			t.Errorf("%s with %s: %v\n got %s\nwant %s", c.text, c.fields, err, brief(task), c.want)
		}
	}
}

func TestFieldsThatDoNotFitAreRefused(t *testing.T) {
	for fields, want := range map[string]string{
		"article": "is not PART=COLUMN", "pasage=a": `no part "pasage"`, "answer=a+b": "takes one column", "answer=a,answer_from_0=b": "given twice",
		"passage=a,question=A": "named twice", "passage=": "lacks a column's name",
		"passage=artcle": `"artcle", which no task or prompt file has; the keys found are "question"`, "choices=A+B+E": `"E", which is not there`, "choices=A+B": `"C" would not be asked`,
	} {
		f, err := ParseFields(fields)
		if err == nil {
			var task *Task
			if task, err = (Reader{Fields: f}).parseTask("t", []byte("question,A,B,C,answer\nQ,x,y,z,A")); err == nil {
				err = f.Check(task.Keys)
			}
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", fields, err)
		}
	}
}

func briefPrompts(file *PromptFile) string {
	return strings.Join(each.Map(file.Prompts, func(p Prompt) string {
		return strings.TrimPrefix(p.Group+": ", ": ") + strings.Join(each.Map(p.Messages, func(m Message) string { return strings.ReplaceAll(m.Content, "\n\n", "|") }), " > ")
	}), "; ")
}

func TestPromptSetsAreReadOrRefused(t *testing.T) {
	const long = "This is a long note about the prompt."
	for _, c := range []struct{ name, text, fields, want string }{
		{"", `{"question_id": 1, "category": "code", "turns": ["P", "Q"], "reference": ["` + long + `"]}`, "", "code: P"},
		{"", `{"turns": [{"content": "P"}]}`, "", "P"},
		{"", `[{"id": "c", "model": "m", "conversations": [{"from": "system", "value": "S"}, {"from": "gpt", "value": "G"}, {"from": "human", "value": "P"}, {"from": "human", "value": "Q"}]}]`, "", "S > P"},
		{"", `{"conversation_id": "c", "model": "m", "conversation": [{"role": "user", "content": "P"}]}`, "", "P"},
		{"", `[{"instruction": "P", "input": "I", "output": "` + long + `", "text": "` + long + `"}, {"instruction": "Q", "input": ""}]`, "", "P|I; Q"},
		{"", `{"instruction": "P", "context": "C", "response": "` + long + `", "category": "qa"}`, "group=category", "qa: C|P"},
		{"", `{"prompt": "P", "input": "I"} {"question": "Q", "answer": "` + long + `"} {"problem": "R"}`, "", "P|I; Q; R"},
		{"", `{"task_id": "t/0", "prompt": "def f():", "canonical_solution": "x", "test": "` + long + `"}`, "", "def f():"},
		{"", `{"examples": [{"input": "P", "target": "T"}]}`, "", "P"},
		{"", `{"prompt": "P", "examples": []}`, "", "P"},
		{"", "group;prompt;depth;system\r\ncode;\"P; or\r\nso\";;S\r\n;Q;64;\r\n", "", "code: S > P; or\nso; Q"},
		{"p.csv", "\"question\"\n\"P\"", "", "P"},
		{"p.jsonl", "\"question\"\n\"P\"", "", "question; P"},
		{"", "act,words\nA,P", "prompt=words", "P"},
		{"p.csv", "act,words\nA,P", "", `refused: --fields prompt=KEY .*"act", "words"`},
		{"", `{"ask": "P", "level": 2}`, "", `refused: --fields prompt=KEY; the keys found are "ask", "level"`},
		{"", `{"prompt": "P", "essay": "` + long + `"}`, "", "refused: --fields passage=essay"},
		{"", `{"prompt": "P", "essay": "` + long + `"}`, "input=essay", "P|" + long},
		{"", `{"question": "P", "choices": ["x", "y"]}`, "", "refused: --fields input=choices"},
		{"", `{"question": "P", "choices": ["x", "y"]}`, "input=choices", "P|x|y"},
		{"", "question,A,B,answer\nP,x,y,A", "", "refused: --fields input=B"},
		{"", "question,A,B,answer\nP,x,y,A", "input=A+B", "P|x|y"},
		{"", `{"messages": [{"role": "user", "content": "P"}], "input": "I"}`, "", "refused: --fields ignore=input"},
		{"", `{"messages": [{"role": "user", "content": "P"}], "input": "I"}`, "ignore=input", "P"},
		{"", `[{"turns": ["P"]}, {"turns": []}]`, "", "refused: prompt 2: .* no list with a turn"},
	} {
		file, err := readerWith(t, c.fields).parsePrompts(cmp.Or(c.name, "p"), []byte(c.text))
		if pattern, refused := strings.CutPrefix(c.want, "refused: "); refused != (err != nil) || refused && !regexp.MustCompile(pattern).MatchString(err.Error()) {
			t.Errorf("%s: %v, want %s", c.text, err, c.want)
		} else if !refused && briefPrompts(file) != c.want {
			t.Errorf("%s:\n got %s\nwant %s", c.text, briefPrompts(file), c.want)
		}
	}
}

func TestALimitReadsTheStartOfAFileWithTooManyEntries(t *testing.T) {
	// Only the third answer shows that the numbers start at 0.
	const item = `{"question": "Q", "choices": ["x", "y"], "answer": %d},`
	list := fmt.Sprintf(item+item+item, 1, 1, 0) + strings.Repeat(fmt.Sprintf(item, 1), maxEntries)
	for _, text := range []string{list, `{"data": [` + list + "]}", "question,A,B,answer\nQ,x,y,1\n" + strings.Repeat("Q,x,y,1\nQ,x,y,0\n", maxEntries)} {
		if task, err := (Reader{Limit: 2}).parseTask("t", []byte(text)); err != nil || brief(task) != "Q: y of 2; Q: y of 2" {
			t.Errorf("%.40s: %v", text, err)
		}
	}
	if file, err := (Reader{Limit: 2}).parsePrompts("p", []byte(strings.Repeat("\"a\"\n", maxEntries+9))); err != nil || len(file.Prompts) != 2 {
		t.Errorf("prompts: %v", err)
	}
}
