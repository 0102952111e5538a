// SPDX-License-Identifier: GPL-2.0-only

/*
 * A stand-in for a hypervisor's steal clock, which QEMU has only with KVM. It takes no time from
 * anybody. It only tells the scheduler that a share of every CPU's time was taken.
 */

#include <linux/sched/clock.h>
#include <linux/sched/cputime.h>
#include <linux/static_call.h>
#include <linux/stop_machine.h>

#include "testpmu.h"

#ifdef CONFIG_PARAVIRT_TIME_ACCOUNTING
#include <asm/paravirt.h>

/* They change only while every CPU is stopped. */
static u64 percent, since, stolen_before;

static u64 steal_clock(int cpu)
{
	return stolen_before + (sched_clock() - since) * percent / 100;
}

static int change_share(void *new_percent)
{
	stolen_before = steal_clock(0);
	since = sched_clock();
	percent = *(u64 *)new_percent;
	return 0;
}

int testpmu_steal_set(u64 new_percent)
{
	if (new_percent > 100)
		return -ERANGE;
	if (new_percent == percent)
		return 0;

	static_call_update(pv_steal_clock, steal_clock);
	static_key_enable(&paravirt_steal_enabled);
	static_key_enable(&paravirt_steal_rq_enabled);
	return stop_machine(change_share, &new_percent, NULL);
}
#else
int testpmu_steal_set(u64 new_percent)
{
	return new_percent ? -EOPNOTSUPP : 0;
}
#endif
