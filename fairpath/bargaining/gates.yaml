# What a candidate agreement needs, for each class of use. To change it, copy this file and
# pass the copy with --gates. The thresholds are conventions, not law; those of envy suit
# utilities from 0 to 1.
version: 1
classes:
  low_stakes_personal:
    needs: [nash_product > 0, envy <= 0.10]
  creative_collaboration:
    needs: [nash_product > 0, envy <= 0.10]
  platform_dispute:
    needs: [nash_product > 0, envy <= 0.15]
  commerce_negotiation:
    needs: [nash_product > 0, kalai_smorodinsky_distance <= 0.20]
  agent_to_agent_contract:
    needs: [nash_product > 0, kalai_smorodinsky_distance <= 0.25]
  supplier_procurement:
    needs: [nash_product > 0, burden_symmetry <= 0.15]
  community_restorative:
    needs: [procedural_dignity >= 0.70, burden_symmetry <= 0.20]
  dao_governance:
    needs: [egalitarian_welfare > 0, max_min_utility > 0, envy <= 0.10]
  employment_sensitive:
    review: a qualified person
  family_sensitive:
    review: a qualified person
  legal_claim:
    review: counsel
  regulated_financial:
    review: counsel and compliance
  medical_sensitive:
    review: counsel and a safety reviewer
  simulation_only:
    needs: []
