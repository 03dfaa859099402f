from collections import Counter

from mutants import FAMILIES, verdict

for family, mutants in FAMILIES.items():
    verdicts = {name: verdict(mutant) for name, mutant in mutants.items()}
    print(f"{family}: {len(mutants)} bugs, {dict(Counter(verdicts.values()))}")
    for name, found in verdicts.items():
        if found != "caught":
            print(f"  {found}: {name}")
