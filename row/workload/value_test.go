package workload

import "testing"

func TestAReplyGivesItsValueOrNone(t *testing.T) {
	for kind, replies := range map[Kind]map[string]string{
		KindNumber: {
			"42": "42", " 42.\n": "42", "**42.0**": "42", "042": "42", "$1,250.50": "1250.5", "−7": "-7", "-$7": "-7", ".5": "0.5", "3/4": "0.75", "2/6": "1/3", "1e3": "1000",
			"6 * 7 = 42": "42", "She has 42 pears.": "42", "3 and 4 make 7.\nAnswer: 7": "7", "**Answer:**\n\n18 dollars": "18", "2 + 2\n#### 4": "4", "25%": "25",
			`so $\boxed{\frac{1}{2}}$`: "0.5", `\boxed{1{,}000}`: "1000", "The answer is 7, because 3 + 4.": "7", "Answer: 6\nNo. The answer is 7 (3 + 4)": "7",
			`{"answer": 12}`: "12", "Answer: 12\nCheck: 12 / 2 = 6": "12",
			"": "", "seven": "", "7 or 8": "", "Answer: 7 or 8": "", "1,5": "", "1,2345": "", "3-4": "", "3 million": "", "It is not 7": "", "more than 7": "", "7?": "",
			"1/0": "", `2\pi`: "", "12:30": "", "It takes 3 steps.\nI cannot tell.": "",
		},
		KindText: {
			"Paris": "paris", " **The  Nile.**\n\nIt is long.": "nile", `The answer is "Lake Tana".`: "lake tana", "Answer:\nＯｓｌｏ": "oslo", "C++": "c++", "A": "a",
			"Ben’s": "ben's", "Paris or Rome": "paris or rome", "": "", "...": "",
		},
		"riddle": {"x": ""},
	} {
		for reply, want := range replies {
			if got := kind.Read(reply, false); got != want {
				t.Errorf("%q as a %s gives %q, want %q", reply, kind, got, want)
			}
		}
	}
}

func TestACutReplyCountsOnlyForItsWholeLines(t *testing.T) {
	for reply, want := range map[string]string{"Answer: 12": "", "3 + 4 = 7\nThen": "", "Answer: 12\nBecause 3": "12"} {
		if got := KindNumber.Read(reply, true); got != want {
			t.Errorf("%q gives %q, want %q", reply, got, want)
		}
	}
	if whole, part := KindText.Read("New York\nIt is", true), KindText.Read("New York", true); whole != "new york" || part != "" {
		t.Errorf("a whole line gives %q, and part of one %q", whole, part)
	}
}

func FuzzReply(f *testing.F) {
	f.Add(`3 + 4 = 7. Answer: $\boxed{\frac{1,000}{3}}$`, false)
	f.Fuzz(func(t *testing.T, reply string, cut bool) {
		for _, kind := range []Kind{KindNumber, KindText} {
			if value := kind.Read(reply, cut); len(value) > maxValueBytes {
				t.Fatalf("a %s of %d bytes", kind, len(value))
			}
		}
	})
}
