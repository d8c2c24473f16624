#include "textflag.h"

TEXT ·prefetch(SB), NOSPLIT, $0-16
	MOVD word+0(FP), R0
	MOVD bytesPast+8(FP), R1
	ADD  R1, R0
	PRFM (R0), PSTL1KEEP
	RET
