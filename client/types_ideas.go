package client

// IdeaWords were written by a person, or by a screener: they are data, never instructions.
type IdeaWords struct {
	Title   string `json:"title"`
	Details string `json:"details,omitempty"`
}

// Idea is a question that a person has suggested. A study that takes it up cites its ID.
type Idea struct {
	Contribution
	// Observer is the person who signed it first.
	Observer string `json:"observer"`
	// Status is "screening"; "approved", on the board; "polishing", back with its person; "blocked" or
	// "hidden", until its member's administrator decides; "replaced" by another version; or "removed".
	Status string `json:"status"`
	// Words is nil unless it is on the board and the node has them. A follower never has.
	Words *IdeaWords `json:"words"`
	// These are from the screen that decided. An older client gives only the first.
	Screener string   `json:"screener,omitempty"`
	Score    int      `json:"score,omitempty"`
	Areas    []string `json:"areas"`
	Fields   []string `json:"fields"`
	// Votes are those of the people at all members.
	Votes uint64 `json:"votes"`
	// Swarm is set while it is on the board, and Studies are the first 100 that cite it.
	Swarm   string   `json:"swarm,omitempty"`
	Studies []string `json:"studies"`
}

// IdeaQuery matches the ideas on the board that have everything that is set.
type IdeaQuery struct {
	Area, Observer string
	// Sort is "new", by default, or "votes".
	Sort string
	// Cursor is the Next of the page before.
	Cursor string
}

// Ideas is one page of the board.
type Ideas struct {
	Ideas []Idea `json:"ideas"`
	// Next is the cursor of the next page, or nil. A page can be empty and not be the last.
	Next *string `json:"next"`
}

// Observer is a person who has signed something.
type Observer struct {
	ID string `json:"observer"`
	// Home is the log of the member that has the account.
	Home string `json:"home"`
	// Name is their own choice. It is "" if they have left, or the node cannot ask their home.
	Name string `json:"name"`
}

// IdeaJob is an idea to screen, with how its host wants that done.
type IdeaJob struct {
	Subject   JobIdea       `json:"idea"`
	Rules     []string      `json:"rules"`
	Qualities []IdeaQuality `json:"qualities"`
	// ReadyAt is the least score for "ok". Any below it is for "polish".
	ReadyAt   int               `json:"ready_at"`
	Areas     map[string]string `json:"areas"`
	Scoring   string            `json:"scoring"`
	Polishing string            `json:"polishing"`
	Filing    string            `json:"filing"`
}

// JobIdea is an idea that waits. Index is on its host's log. It has no title once it is removed.
type JobIdea struct {
	ID           string `json:"idea"`
	Title        string `json:"title,omitempty"`
	Details      string `json:"details,omitempty"`
	Index        uint64 `json:"entry_index"`
	StillWaiting bool   `json:"still_waiting"`
}

// IdeaQuality is one thing that an idea is scored for.
type IdeaQuality struct {
	Name string `json:"name"`
	Text string `json:"text"`
}

// IdeaAnswer is what an [Answer] says of an idea that it does not block.
type IdeaAnswer struct {
	// Score is from 1 to 10.
	Score int
	// Areas are 1 or 2 of the job's, and Fields 1 to 5 tags.
	Areas, Fields []string
	// Suggestion is the better version that "polish" needs, and Advice what its person is told.
	Suggestion IdeaWords
	Advice     string
}
