package workload

import "strings"

// A layout is how a well-known data set is published.
type layout struct {
	name   string
	needs  []string // the keys by which it is known
	fields Fields
	// usual is how its answers are spelt. It decides only where it fits them all, so a file that just has the same keys is not misread.
	usual spelling
	// asks makes a question of the text in that column.
	asks string
	// shuffled is for a set that always lists the right option first.
	shuffled bool
}

// known completes a line of the tables below.
func known(name, needs, fields string, l layout) layout {
	var err error
	if l.fields, err = ParseFields(fields); err != nil {
		panic(err)
	}
	l.name, l.needs = name, strings.Fields(needs)
	return l
}

// The first layout whose keys are all there counts. Sets whose columns have the usual names need no line.
var (
	taskFormat = format{columnOf: columnOf, header: "question,A,B,C,D,answer", layouts: []layout{
		known("ARC, CommonsenseQA or OpenBookQA", "question.stem question.choices", "question=question.stem,choices=question.choices,ignore=question.question_concept+fact1+fact2+combinedfact+formatted_question", layout{}),
		known("OpenBookQA", "question_stem choices answerKey", "question=question_stem,ignore=fact1", layout{}),
		known("QASC", "question choices combinedfact", "ignore=fact1+fact2+combinedfact+formatted_question", layout{}),
		known("HellaSwag", "ctx endings", "question=ctx,choices=endings,ignore=ctx_a+ctx_b+activity_label", layout{usual: fromZero, asks: "%s\n\nWhich ending fits best?"}),
		known("WinoGrande", "sentence option1 option2", "question=sentence", layout{usual: fromOne, asks: "%s\n\nWhich option fills the blank?"}),
		known("COPA", "premise choice1 choice2 question", "passage=premise", layout{usual: fromZero, asks: "What was the %s?"}),
		known("PIQA", "goal sol1 sol2", "question=goal,choices=sol1+sol2", layout{usual: fromZero}),
		known("Social IQa", "context question answerA answerB answerC label", "", layout{usual: fromOne}),
		known("BoolQ", "question passage label idx", "", layout{usual: byTruth}),
		known("StrategyQA", "qid term description question answer facts", "ignore=term+description+facts+decomposition+evidence", layout{}),
		known("RACE", "article question options", "passage=article", layout{}),
		known("Belebele", "flores_passage mc_answer1 correct_answer_num", "passage=flores_passage,choices=mc_answer1+mc_answer2+mc_answer3+mc_answer4,answer_from_1=correct_answer_num", layout{}),
		known("MedMCQA", "question opa opb opc opd cop", "choices=opa+opb+opc+opd,answer=cop,ignore=exp", layout{}),
		known("MedQA", "question options answer answer_idx meta_info", "answer=answer_idx,ignore=metamap_phrases", layout{usual: byLetter}),
		known("SciQ", "question distractor1 correct_answer", "wrong=distractor1+distractor2+distractor3,ignore=support", layout{}),
		known("GPQA", "Question Correct_Answer Incorrect_Answer_1", "wrong=Incorrect_Answer_1+Incorrect_Answer_2+Incorrect_Answer_3,answer=Correct_Answer,ignore=*", layout{}),
		known("TruthfulQA", "Question Best_Answer Best_Incorrect_Answer", "answer=Best_Answer,wrong=Best_Incorrect_Answer,ignore=Correct_Answers+Incorrect_Answers+Source", layout{}),
		known("TruthfulQA", "Question Best_Answer Incorrect_Answers", "answer=Best_Answer,wrong=Incorrect_Answers,ignore=Correct_Answers+Source", layout{}),
		known("TruthfulQA", "question mc1_targets", "scores=mc1_targets,ignore=mc0_targets+mc2_targets", layout{shuffled: true}),
		known("BIG-bench", "input target_scores", "scores=target_scores", layout{}),
		known("llm-foundry", "query choices gold", "", layout{usual: fromZero}),
		known("MGSM", "question answer_number equation_solution", "answer_number=answer_number", layout{}),
		known("SVAMP", "Body Question Equation Answer", "passage=Body,ignore=Equation+question_concat", layout{}),
		known("AIME", "problem answer", "question=problem", layout{usual: asNumber}),
		known("SQuAD", "context question answers.text", "answer_text=answers.text,ignore=answers.answer_start", layout{}),
		known("TriviaQA", "question answer.aliases entity_pages", "answer_text=answer.aliases,ignore=*", layout{}),
	}}

	promptFormat = format{columnOf: promptColumnOf, header: "prompt", layouts: []layout{
		known("", "messages", "", layout{}),
		known("", "body.messages", "", layout{}),
		known("HumanEval", "task_id prompt canonical_solution", "name=task_id,ignore=test", layout{}),
		known("", "prompt", "", layout{}),
		known("MT-Bench or Spec-Bench", "turns", "turns=turns,name=question_id,group=category", layout{}),
		known("ShareGPT", "conversations", "turns=conversations", layout{}),
		known("LMSYS-Chat", "conversation conversation_id", "turns=conversation,name=conversation_id,ignore=*", layout{}),
		known("Alpaca or Dolly", "instruction", "prompt=instruction,ignore=text", layout{}),
		known("GSM8K", "question", "prompt=question", layout{}),
		known("MATH", "problem", "prompt=problem", layout{}),
		known("BIG-bench", "input", "prompt=input", layout{}),
	}}
)
