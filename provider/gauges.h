/* The meters that dotnet-counters shows. Under the lock. */
#ifndef PROVIDER_GAUGES_H
#define PROVIDER_GAUGES_H

#include "provider/state.h"

void bp_gauges_announce(bp_session *session);
void bp_gauges_publish(bp_session *session);

#endif
