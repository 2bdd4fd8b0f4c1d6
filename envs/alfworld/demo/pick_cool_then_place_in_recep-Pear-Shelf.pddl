; put a cool pear on the shelf.
(define (problem demo) (:domain household)
  (:objects
    door bycountertop byfridge byshelf - location
    countertop_bar_1 fridge_bar_1 shelf_bar_1 - receptacle
    pear_bar_1 bowl_bar_1 - item
    CounterTopType ShelfType PearType BowlType - kind)
  (:init
    (atLocation door)
    (receptacleType countertop_bar_1 CounterTopType) (receptacleAtLocation countertop_bar_1 bycountertop)
    (canContain CounterTopType PearType) (canContain CounterTopType BowlType)
    (receptacleType fridge_bar_1 FridgeType) (receptacleAtLocation fridge_bar_1 byfridge) (openable fridge_bar_1)
    (canContain FridgeType PearType) (canContain FridgeType BowlType)
    (receptacleType shelf_bar_1 ShelfType) (receptacleAtLocation shelf_bar_1 byshelf)
    (canContain ShelfType PearType) (canContain ShelfType BowlType)
    (objectType pear_bar_1 PearType) (inReceptacle pear_bar_1 countertop_bar_1) (pickupable pear_bar_1)
    (objectType bowl_bar_1 BowlType) (inReceptacle bowl_bar_1 shelf_bar_1) (pickupable bowl_bar_1)
    (coolable pear_bar_1) (coolable bowl_bar_1))
  (:goal
    (exists (?o - item ?r - receptacle)
      (and (objectType ?o PearType) (receptacleType ?r ShelfType) (isCool ?o) (inReceptacle ?o ?r)))))
