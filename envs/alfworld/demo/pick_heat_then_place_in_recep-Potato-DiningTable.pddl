; put a hot potato on the diningtable.
(define (problem demo) (:domain household)
  (:objects
    door bydiningtable byfridge bymicrowave - location
    diningtable_bar_1 fridge_bar_1 microwave_bar_1 - receptacle
    potato_bar_1 cup_bar_1 - item
    DiningTableType PotatoType CupType - kind)
  (:init
    (atLocation door)
    (receptacleType diningtable_bar_1 DiningTableType) (receptacleAtLocation diningtable_bar_1 bydiningtable)
    (canContain DiningTableType PotatoType) (canContain DiningTableType CupType)
    (receptacleType fridge_bar_1 FridgeType) (receptacleAtLocation fridge_bar_1 byfridge) (openable fridge_bar_1)
    (canContain FridgeType PotatoType) (canContain FridgeType CupType)
    (receptacleType microwave_bar_1 MicrowaveType) (receptacleAtLocation microwave_bar_1 bymicrowave) (openable microwave_bar_1)
    (canContain MicrowaveType PotatoType) (canContain MicrowaveType CupType)
    (objectType potato_bar_1 PotatoType) (inReceptacle potato_bar_1 fridge_bar_1) (pickupable potato_bar_1)
    (objectType cup_bar_1 CupType) (inReceptacle cup_bar_1 diningtable_bar_1) (pickupable cup_bar_1)
    (heatable potato_bar_1) (coolable potato_bar_1) (heatable cup_bar_1))
  (:goal
    (exists (?o - item ?r - receptacle)
      (and (objectType ?o PotatoType) (receptacleType ?r DiningTableType) (isHot ?o) (inReceptacle ?o ?r)))))
