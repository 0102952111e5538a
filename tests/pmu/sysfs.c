// SPDX-License-Identifier: GPL-2.0-only

/* A PMU's files under /sys/bus/event_source/devices. */

#include <linux/device.h>
#include <linux/slab.h>

#include "testpmu.h"

static const char *const directory_names[N_DIRECTORIES] = {
	[DIRECTORY_FORMAT] = "format",
	[DIRECTORY_EVENTS] = "events",
	[DIRECTORY_CAPS] = "caps",
};

static ssize_t text_show(struct device *dev, struct device_attribute *attr, char *page)
{
	return sysfs_emit(page, "%s\n",
			  (char *)container_of(attr, struct dev_ext_attribute, attr)->var);
}

/* Intel's driver drops a CPU that goes offline from this list, and Arm's keeps it. */
static ssize_t cpus_show(struct device *dev, struct device_attribute *attr, char *page)
{
	const struct testpmu *p = testpmu_of(dev_get_drvdata(dev));
	struct cpumask cpus;

	cpumask_and(&cpus, &p->cpus, p->style == STYLE_ARM ? cpu_possible_mask : cpu_online_mask);
	return sysfs_emit(page, "%*pbl\n", cpumask_pr_args(&cpus));
}
static DEVICE_ATTR_RO(cpus);

static ssize_t cpumask_show(struct device *dev, struct device_attribute *attr, char *page)
{
	const struct testpmu *p = testpmu_of(dev_get_drvdata(dev));

	return sysfs_emit(page, "%*pbl\n", cpumask_pr_args(&p->readers));
}
static DEVICE_ATTR_RO(cpumask);

static int append(struct testpmu *p, int directory, struct attribute *file)
{
	for (unsigned int i = 0; i < MAX_FILES; i++)
		if (!p->files[directory][i]) {
			p->files[directory][i] = file;
			return 0;
		}
	return -ENOSPC;
}

/* The path is DIRECTORY/NAME. Like the PMU, the file stays for good. */
int testpmu_add_file(struct testpmu *p, char *path, const char *text)
{
	const char *parent = strsep(&path, "/");
	int directory = match_string(directory_names + 1, N_DIRECTORIES - 1, parent);
	struct dev_ext_attribute *file;

	if (directory < 0 || !path || !text)
		return -EINVAL;
	file = kzalloc(sizeof(*file), GFP_KERNEL);
	if (!file)
		return -ENOMEM;
	sysfs_attr_init(&file->attr.attr);
	file->attr.attr.name = kstrdup(path, GFP_KERNEL);
	file->attr.attr.mode = 0444;
	file->attr.show = text_show;
	file->var = kstrdup(text, GFP_KERNEL);
	if (!file->attr.attr.name || !file->var)
		return -ENOMEM;
	return append(p, directory + 1, &file->attr.attr);
}

int testpmu_finish_sysfs(struct testpmu *p)
{
	unsigned int n = 0;
	int r = 0;

	if (p->style == STYLE_UNCORE)
		r = append(p, DIRECTORY_TOP, &dev_attr_cpumask.attr);
	else if (p->style != STYLE_X86)
		r = append(p, DIRECTORY_TOP, &dev_attr_cpus.attr);

	for (unsigned int i = 0; i < N_DIRECTORIES; i++)
		if (p->files[i][0]) {
			p->directories[i].name = directory_names[i];
			p->directories[i].attrs = p->files[i];
			p->groups[n++] = &p->directories[i];
		}
	return r;
}
