#include "textflag.h"

TEXT ·vzeroupper(SB), NOSPLIT, $0-0
	VZEROUPPER
	RET
