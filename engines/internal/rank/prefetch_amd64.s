#include "textflag.h"

TEXT ·prefetch(SB), NOSPLIT, $0-16
	MOVQ word+0(FP), AX
	ADDQ bytesPast+8(FP), AX
	PREFETCHT0 (AX)
	RET
