#pragma once

void mallocx_find(void);
